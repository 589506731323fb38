"""Other tools' PMML: against pypmml where it follows the standard, and against values worked out by hand elsewhere."""

import json
import math
import random
import re
from contextlib import suppress
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from lxml import etree

import mm2nn
from documents import (
    DOCUMENTS,
    IN_SET,
    LAST,
    RANGE,
    ROWS,
    apply,
    document,
    ensemble,
    formula,
    joined,
    model,
    table,
    tree,
    when,
)
from judges import pypmml_model
from mm2nn.common.errors import InputError
from mm2nn.formats import pmml
from mm2nn.ir.estimators import Forest
from mm2nn.scoring import Model

RECORDS = json.loads(ROWS.to_json(orient="records"))
GAP = math.nan
# pypmml departs from the standard on these; `test_by_hand` covers them.
DISPUTED = r"nullPrediction noTrue|outliers=|^(bins|round|threshold|texts|classes weightedMajorityVote)$|loglog"


def loaded(content):
    return Model(pmml.read_bytes(content))


def same(ours, theirs):
    if pd.isna(ours):
        return theirs in (None, "NaN") or pd.isna(theirs)
    return ours == theirs if isinstance(ours, str) else ours == pytest.approx(theirs, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in DOCUMENTS if not re.search(DISPUTED, name)])
def test_scores_as_in_pypmml(name):
    theirs = json.loads(pypmml_model(DOCUMENTS[name]).predict(json.dumps(RECORDS)))
    for ours, judged in zip(loaded(DOCUMENTS[name]).predict(ROWS).to_dict("records"), theirs, strict=True):
        assert same(next(iter(ours.values())), judged.get("predicted_t", next(iter(judged.values()))))
        assert all(same(value, judged[key]) for key, value in ours.items() if key.startswith("probability_"))


@pytest.mark.parametrize("name", DOCUMENTS)
def test_records_score_as_a_frame_does(name):
    scorer = loaded(DOCUMENTS[name])
    for record, row in zip(RECORDS[::7], scorer.predict(ROWS[::7]).to_dict("records"), strict=True):
        assert all(map(same, row.values(), scorer.predict_row(record).values()))


def plain(treatment="", **facts):
    return document(model("RegressionModel", table(), x=treatment), **facts)


def with_gaps(treatment):
    return ensemble("average", tree(), tree(LAST), attributes=f'missingPredictionTreatment="{treatment}"')


def with_output(feature, attributes=""):
    output = f'</MiningSchema><Output><OutputField name="o" feature="{feature}"/></Output>'
    return document(tree(attributes, "classification").replace("</MiningSchema>", output))


HIGHEST = ensemble("max", *(tree("", "classification", shift=each) for each in (0, 30)), function="classification")


def forking(strategy):
    return document(tree(f'missingValueStrategy="{strategy}"', "classification"))


@pytest.mark.parametrize(
    ("content", "column", "results"),
    [
        (DOCUMENTS["bins"], "predicted_t", {-1: 3, 0: 2, 7: 3, None: 4}),
        (DOCUMENTS["round"], "predicted_t", {-1.5: -1, 2.5: 3, None: GAP}),
        (DOCUMENTS["threshold"], "predicted_t", {2: 0, 3: 1, None: GAP}),
        (DOCUMENTS["texts"], "predicted_t", {0: 3}),
        (DOCUMENTS["link cloglog"], "probability_q", {0: 1 - 1 / math.e}),
        (DOCUMENTS["link loglog"], "probability_q", {0: 1 / math.e}),
        (DOCUMENTS["classes weightedMajorityVote"], "probability_p", {5: 3.5 / 7.5}),
        (DOCUMENTS[f"tree regression nullPrediction {LAST}"], "predicted_t", {None: GAP, 1: -17}),
        (
            document(tree(tests=(joined("xor", when("x", "lessThan", 1), IN_SET), "<True/>"))),
            "predicted_t",
            {0: -17, 1: 7},
        ),
        (ensemble("weightedMedian", *(tree(shift=each) for each in (9, 0, 4, 20))), "predicted_t", {1: -13}),
        (with_gaps("returnMissing"), "predicted_t", {None: GAP, 1: -17}),
        (with_gaps("skipSegment"), "predicted_t", {None: -15, 1: -17}),
        (HIGHEST, "probability_q", {1: 20 / 23}),
        (HIGHEST, "probability_p", {0: 39 / 41}),
        (
            with_output("confidence", 'missingValueStrategy="defaultChild" missingValuePenalty="0.5"'),
            "o",
            {None: 9 / 22},
        ),
        (with_output("entityId"), "o", {0: "n00", 1: "n1"}),
        (with_output("probability"), "o", {0: 9 / 11, 1: 20 / 23}),
        (forking("aggregateNodes"), "probability_p", {None: 12 / 34, 0: 9 / 11}),
        (forking("weightedConfidence"), "probability_p", {None: 18 / 41 * 9 / 11 + 3 / 41}),
        (plain('outliers="asExtremeValues" lowValue="0" highValue="2"'), "predicted_t", {-1: 0, 1: 1, 3: 2}),
        (plain('outliers="asMissingValues" highValue="2" missingValueReplacement="9"'), "predicted_t", {3: 9, 2: 2}),
        (plain('invalidValueTreatment="asValue" invalidValueReplacement="5"', x=RANGE), "predicted_t", {7: 5, "NA": 5}),
        (plain('missingValueReplacement="5"'), "predicted_t", {None: 5, "NA": GAP}),
        (plain('missingValueReplacement="5"', x='<Value value="NA" property="missing"/>'), "predicted_t", {"NA": 5}),
        (plain('missingValueReplacement="5"', x='<Value value="-9" property="missing"/>'), "predicted_t", {-9: 5}),
        (plain(x_type="float"), "predicted_t", {0.1: float(np.float32(0.1))}),
        (plain(x_type="integer"), "predicted_t", {2: 2, 2.5: GAP}),
        (plain(x_type="boolean"), "predicted_t", {"TRUE": 1, "0": 0, "perhaps": GAP}),
        (plain(x=RANGE), "status", {1: "ok", 7: "x is not a value that the model accepts", None: "x is empty"}),
        (formula(apply("ln", "x", attributes='defaultValue="3"')), "predicted_t", {-1: GAP, None: 3}),
        (formula(apply("if", apply("greaterThan", "x", 0), apply("ln", "x"), 8)), "predicted_t", {-1: 8, 1: 0}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_by_hand(content, column, results):
    scores = loaded(content).predict(pd.DataFrame({"x": pd.Series(list(results), dtype=object), "y": 2, "c": "a"}))
    assert scores[column].tolist() == pytest.approx(list(results.values()), abs=1e-12, nan_ok=True)


def test_texts_count_as_written_in_a_file(tmp_path):
    (tmp_path / "model.xml").write_bytes(DOCUMENTS["indicator"])
    (tmp_path / "rows.csv").write_text("x,y,c\n1,1,A\n1,1,A\n1,1,a\n1,1, a\n1,1,NA\n1,1,\n")
    scores = pd.concat(mm2nn.load(tmp_path / "model.xml").score(tmp_path / "rows.csv"))
    assert scores["predicted_t"].tolist() == [0, 0, 1, 0, 0, 5]


def test_a_column_in_another_unit_is_not_taken():
    scorer = loaded(plain().replace(b'"x"', b'"x (mm)"'))
    with pytest.raises(InputError, match="no column"):
        scorer.predict(ROWS.rename(columns={"x": "x (cm)"}))


def test_numeric_trees_become_one_forest():
    content = DOCUMENTS["ensemble sum"].replace(LAST.encode(), b'missingValueStrategy="defaultChild"')
    assert [type(step.estimator) for step in loaded(content).predictor.program.steps if hasattr(step, "estimator")] == [
        Forest
    ]


TAXONOMY = b'<Taxonomy name="parts"><ChildParent childField="a" parentField="b"><InlineTable/></ChildParent></Taxonomy>'


@pytest.mark.parametrize(
    ("pattern", "slip"),
    [
        (rb' (\w+)="(?!http|urn)', lambda name: name[0].upper()),
        (rb'(dataType|optype|functionName|usageType|operator)="(\w+)', lambda m: b'%s="%s' % (m[1], m[2].title())),
        (rb'dataType="(\w+)', lambda m: b'dataType=" %s ' % m[1]),
        (rb' functionName="', b' isScorable="1" xml:lang="en" functionName=" '),
        (rb"</DataDictionary>", TAXONOMY + b"</DataDictionary>"),
        (rb"\A", b'\r\n <?xml version="1.0"?>'),
    ],
    ids=[
        "names in capitals",
        "values in capitals",
        "spaces",
        "other forms",
        "a taxonomy",
        "a leading line",
    ],
)
def test_a_harmless_slip_changes_nothing(pattern, slip):
    for content in list(DOCUMENTS.values())[::9]:
        slipped = re.sub(pattern, slip, content)
        assert slipped != content
        pd.testing.assert_frame_equal(loaded(slipped).predict(ROWS), loaded(content).predict(ROWS))


LISTED = """<PMML version="4.4"><Header/><DataDictionary>
<DataField name="x" optype="continuous" dataType="double"/>
<DataField name="c" optype="categorical" dataType="string"><Value value="a"/><Value value="b"/></DataField>
<DataField name="t" optype="categorical" dataType="string"><Value value="good"/><Value value="bad"/></DataField>
</DataDictionary><RegressionModel functionName="classification" normalizationMethod="softmax">
<MiningSchema><MiningField name="x"/><MiningField name="c"/><MiningField name="t" usageType="target"/></MiningSchema>
<Output><OutputField name="p" feature="probability" value="bad" dataType="double"/></Output>
<RegressionTable intercept="0" targetCategory="good"><NumericPredictor name="x" coefficient="10" exponent="2.0"/>
<CategoricalPredictor name="c" value="a" coefficient="1"/></RegressionTable>
<RegressionTable intercept="0" targetCategory="bad"/></RegressionModel></PMML>"""


@pytest.mark.parametrize(
    ("sound", "slip", "line"),
    [
        ('coefficient="10"', 'coefficient="1_0"', 8),
        ('coefficient="10"', 'coefficient="١٠"', 8),
        ('exponent="2.0"', 'exponent="1.5"', 8),
        ('"c" value="a"', '"c" value="A "', 9),
        ('Category="good"', 'Category="GOOD"', 4),
        ('Category="good"', 'Category="god"', 4),
        ('"probability" value="bad"', '"probability" value="Bad"', 4),
    ],
)
def test_a_slip_that_changes_the_meaning_is_refused(sound, slip, line):
    assert loaded(LISTED.encode()).predict_row({"x": 0, "c": "a"})["p"] == pytest.approx(1 / (1 + math.e))
    with pytest.raises(InputError, match=f"model.pmml:{line}:"):
        loaded(LISTED.replace(sound, slip).encode())


def verified(expected):
    rows = f"""<ModelVerification><VerificationFields><VerificationField field="x" column="d:x"/>
<VerificationField field="t"/></VerificationFields>
<InlineTable><row xmlns:d="urn:d"><d:x>2</d:x><t>{expected}</t></row></InlineTable></ModelVerification>"""
    return document(model("RegressionModel", table() + rows))


def doubling(function, levels):
    """Each function calls the one before it twice."""
    definitions = (
        f'<DefineFunction name="f{level + 1}" optype="continuous"><ParameterField name="x"/>'
        f"{apply(function, *[apply(f'f{level}', 'x') if level else 'x'] * 2)}</DefineFunction>"
        for level in range(levels)
    )
    return formula(apply(f"f{levels}", "x"), "".join(definitions))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (verified(2.001), "verification row expects 2.001"),
        (plain().replace(b"RegressionModel", b"Scorecard"), "<Scorecard> in <PMML> is not supported"),
        (plain().replace(b" intercept=", b' Intercept="77" intercept='), "has both intercept and Intercept"),
        (plain().replace(b" intercept=", b' offset="77" intercept='), 'offset="77" on <RegressionTable> is not'),
        (plain().replace(b" functionName=", b' isscorable="0" functionName='), 'isscorable="0" on'),
        (plain(x_type="date"), 'dataType="date" on <DataField> is not supported'),
        (formula('<FieldRef field="d"/>'), "defined by itself"),
        (
            formula(
                apply("f", "x"),
                f'<DefineFunction name="f"><ParameterField name="x"/>{apply("f", "x")}</DefineFunction>',
            ),
            "circle",
        ),
        (formula(apply("matches", "c", "(?=a)")), '"matches" are not supported'),
        (doubling("+", 60), "operations, which is the limit"),
        (doubling("concat", 60), "limit"),
        (
            b'<!DOCTYPE PMML [<!ENTITY e SYSTEM "absent.txt">]>'
            + plain().replace(b"<Header/>", b"<Header>&e;</Header>"),
            "DOCTYPE",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused_by_name_and_line(content, message, monkeypatch):
    monkeypatch.setattr(pmml.scope, "MOST_OPERATIONS", 5000)
    with pytest.raises(InputError, match=rf"^upload:\d+:1: .*{message}"):
        pmml.read_bytes(content, "upload")


ODD = [
    "",
    "0",
    "-1",
    "1e999",
    "1e308",
    "NaN",
    "x",
    "c",
    "t",
    "d",
    "status",
    "true",
    "string",
    "float",
    "integer",
    "boolean",
]


def mutated(content, donor, chance):
    root = etree.fromstring(content, etree.XMLParser(remove_comments=True))
    parts, gifts = list(root.iterdescendants()), list(etree.fromstring(donor).iterdescendants())
    element = chance.choice(list(root.iter(chance.choice(sorted({each.tag for each in parts})))))
    match chance.randrange(7):
        case 0:
            element.getparent().remove(element)
        case 1:
            element.addnext(deepcopy(element))
        case 2:
            element.addnext(deepcopy(chance.choice(gifts)))
        case 3 if element.attrib:
            del element.attrib[chance.choice(element.keys())]
        case _ if element.attrib:
            key = chance.choice(element.keys())
            alike = [each.get(key) for each in parts + gifts if key in each.attrib]
            element.set(key, chance.choice(chance.choice([ODD, alike])))
        case _:
            element.text = chance.choice(ODD)
    return etree.tostring(root)


def fuzz(documents, seed):
    chance = random.Random(seed)
    content = mutated(chance.choice(documents), chance.choice(documents), chance)
    with suppress(InputError):
        scorer = loaded(content)
        rows = pd.DataFrame({field.column: [1, None, 0.5] for field in scorer.predictor.program.fields}, index=range(3))
        scores = scorer.predict(rows)
        assert (scores["status"] == "ok").equals(scores.iloc[:, 0].notna())
        assert scorer.predict_row(dict.fromkeys(rows, 1))["status"] == scores["status"][0]
        return True
    return False


def test_a_mutated_document_is_refused_or_scores():
    assert {fuzz([*DOCUMENTS.values(), verified(2)], seed) for seed in range(600)} == {True, False}
