import pytest

from mm2nn import metamodels
from mm2nn.building.context import statement_context
from mm2nn.language import read_model

PLANT = "process A { parameter x [mm] metric y } process B { parameter machine metric sensor }\n"
MODEL = f"""{PLANT}
machine M1: Mill {{
    runs A
    capability Spinning, moving
    sensor Scale: encoder measures x
    operation Op2 {{ needs drilling setting speed = 250.0 [Hz] setting tool = "Drill 8" }}
}}
machine M2 {{ runs B }}
capability boring = spinning + moving
predict y {{ hidden 2 }} // the first
predict sensor
"""


def test_each_analysis_has_the_machine_of_its_process(read):
    checked = read(MODEL)
    first, second = (statement_context(checked, analysis).to_json() for analysis in checked.analyses)
    assert first["machine"] == {
        "name": "M1",
        "kind": "mill",
        "capabilities": ["moving", "spinning"],
        "sensors": {"Scale": {"kind": "encoder", "measures": ["x"]}},
        "operations": {"Op2": {"needs": ["drilling"], "settings": {"speed": ["250", "Hz"], "tool": ["Drill 8", ""]}}},
    }
    assert (first["statement"], first["inputs"]) == ("predict y { hidden 2 }", {"x": "mm"})
    assert first["combinations"] == [["boring", ["moving", "spinning"]]]
    assert (second["machine"]["name"], second["inputs"]) == ("M2", {"machine": None})


def test_machines_survive_xmi(read, tmp_path):
    checked = read(MODEL)
    metamodels.save(checked.root, tmp_path / "model.xmi")
    loaded = read_model(tmp_path / "model.xmi")
    assert statement_context(loaded, loaded.analyses[0]).to_json() == statement_context(
        checked, checked.analyses[0]
    ).to_json() | {"statement": "predict y"}


@pytest.mark.parametrize(
    ("text", "check"),
    [
        ("machine M { runs C }", "unknown-name"),
        ("machine M { sensor s measures z }", "unknown-name"),
        ("machine M { runs A } machine M { runs B }", "duplicate-name"),
        ("machine M { sensor s sensor s }", "duplicate-name"),
        ("machine M { operation o { setting a = 1 setting a = 2 } }", "duplicate-name"),
        ("machine M { runs A } machine N", "ambiguous-machine"),
        ("machine M { operation o { setting a = 1 mm } }", "syntax"),
    ],
)
def test_faults(faults, text, check):
    assert [fault.check for fault in faults(PLANT + text)] == [check]
