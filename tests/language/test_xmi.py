import pytest

from mm2nn import metamodels
from mm2nn.common.errors import InputError
from mm2nn.language import read_model
from support import ROOT

MODEL = """model Plant
data lab "t.csv" { where column("Note") != "A&B <5>" group by "Part", file order by a
    missing "", "n a", -1 decimal "." }
process Rough { equipment E { parameter a [mm] in 0 .. 9 } energy Grid { metric e [J] } labour Crew }
process Finish { parameter tool in (x, "y z") parameter b [m] = -a + 0 [mm] metric y }
flow Rough -> Finish
predict y as out { inputs b, tool keep b hidden 4, 4 where not missing(e) data lab }
"""


@pytest.fixture
def saved(read, tmp_path):
    checked = read(MODEL, t="a,e,tool,y,Note,Part\n1,2,x,3,ok,p\n")
    metamodels.save(checked.root, tmp_path / "model.xmi")
    return checked, tmp_path / "model.xmi"


def attributes(root):
    return [
        (element.eClass.name, feature.name, metamodels.values(element, feature))
        for element in metamodels.contents(root)
        for feature in metamodels.features(element.eClass)
        if feature.is_attribute
    ]


def test_a_model_survives_xmi_whole(saved, tmp_path):
    checked, path = saved
    loaded = read_model(path)
    assert loaded.datasets["out"].query == checked.datasets["out"].query
    assert attributes(loaded.root) == attributes(checked.root)


@pytest.mark.parametrize("sample", sorted(ROOT.glob("samples/*/*.mfg")), ids=lambda path: path.parent.name)
def test_every_sample_survives_xmi(sample, tmp_path):
    root = read_model(sample, without_data=True).root
    metamodels.save(root, tmp_path / "model.xmi")
    assert attributes(read_model(tmp_path / "model.xmi", without_data=True).root) == attributes(root)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('high="9.0"', 'high="-9.0"', "reversed"),
        ('unit="m"', 'unit="kg"', "can't be converted"),
        ('alias="out"', 'alias="../out"', "can't be used"),
        (' path="t.csv"', "", 'has no "path"'),
        ('high="9.0"', 'high="tall"', "no valid manufacturing model"),
        ('source="//@processes.0"', 'source="//@processes.7"', "not in the file"),
        ('source="//@processes.0"', 'source="//@dataBlocks.0"', "wrong kind"),
        ('source="//@processes.0"', 'source="other.xmi#//@processes.0"', "another file"),
        ("<flows ", '<flows href="other.xmi#/" ', "another file"),
        ("?>", '?><!DOCTYPE m [<!ENTITY e "x">]>', "DOCTYPE"),
        ("urn:mm2nn:manufacturing:1", "urn:other", "namespace"),
        ("</mfg:ManufacturingModel>", "", "no valid manufacturing model"),
    ],
)
def test_an_edited_file_is_checked(saved, old, new, words):
    _, path = saved
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=words):
        read_model(path)
