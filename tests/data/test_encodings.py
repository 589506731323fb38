"""A file is Unicode, or in the code page that is stated."""

import pytest

import mm2nn
from mm2nn.data import files
from mm2nn.data.encodings import garbled_word
from mm2nn.ir.program import Field

# The second bytes of 表, ポ, 許 and 億 are a backslash or a bar.
TEXTS = {
    "Windows-1251": ("Сплав", "Латунь"),
    "1250": ("Materiał", "Mosiądz"),
    "gbk": ("材料", "億黄铜"),
    "Shift-JIS": ("表", "ポ①"),
    "big5": ("許可", "會"),
    "utf-16": ("Werkstoff", "Güte"),
}
CODECS = {"Shift-JIS": "cp932", "utf-16": "utf-16-le"}


@pytest.mark.parametrize("chunk", [files.CHUNK, 1, 7])
@pytest.mark.parametrize("stated", TEXTS)
def test_a_stated_code_page_yields_to_unicode(values, monkeypatch, stated, chunk):
    monkeypatch.setattr(files, "CHUNK", chunk)
    name, level = TEXTS[stated]
    text, kind = f"{name}|x\n{level}|1\n{level}|2\n", Field("kind", name, "category")
    for codec in (CODECS.get(stated, stated), "utf-8", "utf-8-sig", "utf-16"):
        assert values(text.encode(codec), kind, "x", reading={"encoding": stated}) == {"kind": [level] * 2, "x": [1, 2]}


@pytest.mark.parametrize("name", ["klingon", "base64", "unicode_escape", "utf-7", "rot13", "a\0"])
def test_what_is_no_code_page(faults, name):
    assert list(faults("x\n1\n", "x", reading={"encoding": name})) == [(None, "bad-setting")]


@pytest.mark.parametrize("codec", ["gbk", "cp932", "utf-16-le"])
def test_a_fault_names_the_setting(faults, codec):
    assert "`encoding " in "".join(faults("温度(℃),x\n1,2\n".encode(codec), "温度").values())


def test_a_draft_says_which_code_page_it_assumed(tmp_path, caplog):
    rows = "".join(f"{n * 7 % 5}.5,{n % 4}.5\n" for n in range(16))
    (path := tmp_path / "a.csv").write_bytes(f"a,b\nДа,y\n{rows}".encode("cp1251"))
    assert 'encoding "windows-1252"' in mm2nn.init(path, "y", header_row=2)
    assert "Windows-1252" in caplog.text
    caplog.clear()
    draft = mm2nn.init(path, "y", encoding="cp1251", header_row=2)
    assert all(line in draft for line in ('encoding "cp1251"', "header row 2", 'from "Да"'))
    assert not caplog.text


@pytest.mark.parametrize(
    ("codec", "word"),
    [
        ("cp1251", "Давление"),
        ("cp1253", "Πίεση"),
        ("gbk", "温度"),
        ("cp949", "온도"),
        ("cp932", "テスト"),
        ("cp1250", "Mosiądz"),
        ("cp1250", "Siła"),
    ],
)
def test_no_draft_is_made_of_garbled_words(tmp_path, codec, word):
    rows = "".join(f"{n * 7 % 5}.5,{n % 4}.5\n" for n in range(16))
    (path := tmp_path / "a.csv").write_bytes(f"{word},y\n{rows}".encode(codec))
    with pytest.raises(mm2nn.InputError, match="--encoding"):
        mm2nn.init(path, "y")
    assert word in mm2nn.init(path, "y", encoding=codec)


def test_western_words_and_units_are_not_taken_for_garbled():
    text = "Größe;Pressão;Injeção;créée;Määrä;Þjóðþing;Año;Nm³h;W/m²K;min-¹;±0,5µm;Ø½”;«Été»;········;—–—–"
    assert garbled_word(text.encode("cp1252")) is None
