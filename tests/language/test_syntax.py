import contextlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mm2nn.common.errors import InputError
from mm2nn.language import declared_variables, read_model
from support import examples

MODEL = """// Fräsen
process Milling {
    parameter heat [°C] from "Temp (°C)"
    metric roughness [µm]
}
predict roughness
"""


@pytest.mark.parametrize(
    "content",
    [
        MODEL.encode("utf-8-sig"),
        MODEL.encode("utf-16"),
        MODEL.encode("cp1252"),
        MODEL.replace("\n", "\r\n").encode(),
        MODEL.replace("\n", "\r").encode(),
        MODEL.replace("    ", "\u00a0\u00a0").encode(),
    ],
)
def test_a_file_as_editors_save_it(read, content):
    variables = declared_variables(read(content).root)
    assert [(one.unit, one.column) for one in variables] == [("°C", "Temp (°C)"), ("µm", None)]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("unit", ["µm", "°", "mm³/°C·µs", "‰", "Ø×½", "°C²³µ±§"])
def test_a_short_model_full_of_signs(read, encoding, unit):
    (variable,) = declared_variables(read(f"process P{{metric Maß[{unit}]}}".encode(encoding)).root)
    assert (variable.name, variable.unit) == ("Maß", unit)


@pytest.mark.parametrize(
    "word", ["energy", "data", "in", "from", "missing", "measured", "metric", "using", "keep", "file", "if", "order"]
)
def test_words_of_the_language_are_names(read, word):
    checked = read(f"""process {word} {{ parameter {word} parameter notch = {word} * 2 metric y }}
        predict y as {word} {{ inputs {word}, notch keep {word} where {word} > 0 }}""")
    assert [variable.name for variable in checked.analyses[0].keep] == [word]


def test_clauses_come_in_any_order(read):
    a, b, c, d = declared_variables(
        read("""process P {
            parameter a from 'Size (")' measured in 0.5..2.5 missing -1, "n/a" [mm]
            parameter b in (up, "Down ""fast"" ") from 3
            parameter c in 1, 2.5
            parameter d from "dir\\" : category in {01, 1}
        }""").root
    )
    assert (a.column, a.measured, a.low, a.high, a.unit) == ('Size (")', True, 0.5, 2.5, "mm")
    assert list(a.missing) == ["-1", "n/a"]
    assert (b.category, list(b.levels), b.position) == (True, ["up", 'Down "fast" '], 3)
    assert (c.category, d.category, list(d.levels), d.column) == (False, True, ["01", "1"], "dir\\")


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("proces P {}", 1, 'did you mean "process"?'),
        ("process P { paramter a }", 13, 'did you mean "parameter"?'),
        ("process P { metric a", 21, 'the file ends where "}"'),
        ("process { }", 9, 'expected a name, but found "{"'),
        ("process P { metric a from “A” }", 27, "curly quotes"),
        ('process P { metric a from "A” }', 27, "curly quote"),
        ('process P { metric a from "A }', 27, "no closing quote"),
        ("process P { parameter t in (9:00, 14:00) }", 30, '"9:00"'),
        ("process P { metric a [mm }", 22, 'no closing "]"'),
        ("process P { metric a; }", 21, '";"'),
        ("process P { metric or }", 20, "reserved"),
        ("process P { metric a in 0,5 .. 2 }", 26, "decimal point"),
        ("process P { metric a missing -99,9 }", 34, "decimal mark"),
        ("process P { metric a = b ** 2 }", 27, '"^"'),
        ("process P { } /* open", 15, '"*/"'),
        ("# note", 1, '"//"'),
        ('data "a" { where a = 1 }', 20, '"=="'),
        ('data "a" { where a > 1 && b }', 24, '"and"'),
        ('data "a" { where a > 5 mm/min }', 24, "5 [mm/min]"),
        ('data "a" { rate 1/min }', 18, "1 [1/min]"),
        ('data "a\x01"', 8, "U+0001"),
    ],
)
def test_a_syntax_error_in_plain_words(faults, text, column, words):
    (fault,) = faults(f"model Plant\n{text}")
    assert words in fault.message
    assert (fault.check, fault.position.line, fault.position.column) == ("syntax", 2, column)


@pytest.mark.parametrize(
    "formula",
    ["(" * 5000 + "a" + ")" * 5000, "-" * 5000 + "a", "a" + "+a" * 2000, "a" + "^a" * 2000, "a" + " " * 600_000],
    ids=["brackets", "signs", "sum", "powers", "bytes"],
)
def test_limits(faults, formula):
    (fault,) = faults(f"process P {{ parameter a metric y = {formula} }}")
    assert fault.check == "too-large"


@pytest.mark.parametrize(
    "formula", ["abs(" * 25 + "a" + ")" * 25, "a" + "+a" * 100, "-" * 99 + "a", " or ".join(["a > 1"] * 300)]
)
def test_expressions_at_the_limits(read, formula):
    checked = read(f'data "t.csv" process P {{ parameter a metric y = {formula} }} predict y', t="a\n2\n")
    assert checked.datasets["y"].table["y"][0] in (2, 202, -2, 1)


def test_files_that_are_no_model(tmp_path, faults):
    assert faults("")[0].check == "no-process"
    assert faults(bytes(range(256)) * 4)[0].check in ("unreadable", "syntax")
    for path, message in ((tmp_path, "is a folder"), (tmp_path / "absent.mfg", "there is no file")):
        with pytest.raises(InputError, match=message):
            read_model(path)


WORDS = 'a y tool 2 60 0 1e308 "x" [mm] [°C] [K] + - * / ^ ( ) , < == and not in if( min( round( column( missing('


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=examples(150))
@given(st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=7))
def test_any_formula_is_read_or_refused_cleanly(read, words):
    text = f"process P {{ parameter a [mm] parameter tool: category metric y metric z = {' '.join(words)} }}"
    with contextlib.suppress(InputError):
        assert declared_variables(read(text).root)[-1].formula
