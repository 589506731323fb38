import pytest

from mm2nn.language import candidate_inputs, folder

LINE = """
process Rough { parameter a metric m }
process Finish { equipment E { parameter b } water W { parameter c } metric y metric z }
process Pack { parameter d }
flow Rough -> Finish -> Pack
"""


def process(members, rest="predict y"):
    return f"process P {{ parameter a {members} }} {rest}"


@pytest.mark.parametrize(
    ("text", "check", "words"),
    [
        (LINE + "flow Pack -> Rough", "flow-cycle", "Rough -> Finish -> Pack -> Rough"),
        (LINE + "flow Pack -> Pack", "flow-cycle", "Pack -> Pack"),
        (LINE + "flow Rough -> Finsh", "unknown-name", '"Finish"'),
        (LINE + "process Pack {}", "duplicate-name", "Pack"),
        (LINE + "process Q { metric a }", "duplicate-name", '"a"'),
        (LINE + "predict a", "wrong-kind", "parameter"),
        (LINE + "predict y using netwrk", "unknown-family", '"network"'),
        (LINE + "predict y predict z as Y", "duplicate-folder", '"y"'),
        (LINE + "predict y { inputs d }", "not-a-candidate", "no flow leads from Pack to Finish"),
        (LINE + "predict y { keep z }", "not-a-candidate", "same process"),
        (LINE + "predict y { inputs a keep b }", "not-a-candidate", '"inputs"'),
        (LINE + "predict y { hidden 0 }", "bad-layers", "1 to 512"),
        (LINE + "predict y { hidden 2 hidden vote }", "conflicting-clauses", "twice"),
        (LINE + "predict y { data lab }", "unknown-name", "data block"),
        (LINE + 'data p "p.csv" data q "q.csv" predict y', "ambiguous-data", "{ data p }"),
        (LINE + 'data "p.csv" { dates "dayfirst" }', "bad-setting", '"day first"'),
        (LINE + 'data "p.csv" { separator ";;" }', "bad-setting", "one character"),
        ("process P { metric y } predict y", "no-inputs", "parameter"),
        ("process P { parameter a metric y: category } predict y using gaussian", "category-metric", "only a number"),
        (LINE + "predict y using trees { hidden 3 }", "bad-setting", "not of trees"),
        (LINE + "predict y { trainer torch }", "bad-setting", "keras"),
        (LINE + "predict y using best { budget 3 [mm] }", "bad-setting", "converted to s"),
        (process("in 5 .. 1 metric y"), "bad-range", "1 .. 5"),
        (process("in (up, UP) metric y"), "bad-levels", "twice"),
        (process(": category in 1 .. 2 metric y"), "conflicting-clauses", "levels"),
        (process('from "A" = 2 metric y'), "conflicting-clauses", "formula"),
        (process("from 0 metric y"), "bad-column", "from 1"),
        (process('metric y from "a"'), "duplicate-column", '"y" and "a"'),
        (process("metric y parameter status"), "reserved-name", 'from "status"'),
        (process("metric y parameter lower_y"), "reserved-name", "output"),
        (process("= b parameter b = a metric y"), "derivation-cycle", "a -> b -> a"),
        (process("= y / 2 metric y"), "leak", '"y"'),
        (process('= column("Y") metric y from "Y"'), "leak", '"y"'),
        (process("= z metric z = 2 * y metric y"), "leak", '"y"'),
        (process("= e / 2 parameter t metric e metric y = e / t"), "leak", '"e"'),
        (process('= column("Y") metric y = column("Y") / 2'), "leak", 'column "Y"'),
    ],
)
def test_fault(faults, text, check, words):
    (fault,) = faults(text)
    assert fault.check == check
    assert words in fault.message


@pytest.mark.parametrize(
    "text",
    [
        process("parameter t metric e metric y = e / t"),
        process('= column("T") * 2 metric e metric y = e / column("T")'),
        process("parameter b = y * 2 metric y", "predict y { inputs a }"),
        'process A { metric e parameter x } process B { parameter h = e / 2 metric y = e * column("K") } '
        "flow A -> B predict y",
    ],
)
def test_no_leak(read, text):
    assert folder(read(text).analyses[0]) == "y"


def test_candidates_come_from_the_process_and_upstream(read):
    whole, narrowed = read(LINE + "predict y predict y as few { inputs c, m hidden 4, 4 }").analyses
    assert [variable.name for variable in candidate_inputs(whole)] == ["a", "m", "b", "c"]
    assert [variable.name for variable in candidate_inputs(narrowed)] == ["m", "c"]
    assert (folder(narrowed), list(narrowed.hidden), narrowed.vote) == ("few", [4, 4], False)


def test_every_fault_of_model_and_data_comes_at_once_in_order(faults):
    found = faults(
        """data "t.csv" { group by "Prat" }
        process P {
            parameter feed [mm] in 9 .. 1 from "Fed"
            parameter speed [rpm]
            parameter sum = (feed + speed) * sped
            metric y
            metric unused
        }
        predict y""",
        t="Part,Feed,speed,y\na,1,2,3\n",
    )
    assert [(fault.position.line, fault.check) for fault in found] == [
        (1, "absent-column"),
        (3, "bad-range"),
        (3, "absent-column"),
        (5, "unit-clash"),
        (5, "unknown-name"),
        (7, "absent-column"),
    ]
    assert found[4].position.source_line[found[4].position.column - 1 :] == "sped"
