"""What manufacturing.ecore states is checked, in text and in XMI alike."""

import re
from pathlib import Path

import pytest

from mm2nn import metamodels
from mm2nn.common.errors import InputError
from mm2nn.language import read_model
from mm2nn.language.grammar import held_by
from mm2nn.language.settings import annotations, syntax_by_rule, syntax_of
from mm2nn.language.source import Source
from mm2nn.language.syntax import parse
from mm2nn.language.to_ecore import build_model

PLANT = """process P { parameter a in 0 .. 9 parameter b metric y metric c: category }
process R { state step signal s metric health: category }
"""
DATA = 'data "t.csv" { rate 1 Hz batch "a" }'
BREACHES = {
    "ManufacturingModel": {
        "too-large": PLANT + "".join(f"process P{k} {{}}" for k in range(200)),
        "no-process": "model Empty",
        "duplicate-name": PLANT + "process P {}",
        "flow-cycle": PLANT + "flow P -> R -> P",
        "duplicate-folder": PLANT + "predict y predict c as Y",
    },
    "Named": {"bad-name": PLANT + f"process {'Q' * 101} {{}}"},
    "Metric": {"bad-direction": "process P { parameter a metric y rises with a falls with a }"},
    "Flow": {"unknown-name": PLANT + "flow P -> Q"},
    "Variable": {
        "reserved-name": "process P { parameter status }",
        "conflicting-clauses": "process P { parameter a whole }",
        "bad-range": "process P { parameter a in 2 .. 1 }",
        "bad-levels": "process P { parameter a in (1, 1) }",
        "bad-column": "process P { signal s from 2 .. 4 }",
        "duplicate-column": 'process P { parameter a parameter b from "a" }',
        "derivation-cycle": "process P { parameter a = a }",
        "absent-column": DATA + "process P { parameter other }",
    },
    "DataBlock": {"bad-setting": PLANT + 'data "t.csv" { separator "ab" }'},
    "Analysis": {
        "unknown-name": PLANT + "predict y { data lab }",
        "ambiguous-data": PLANT + 'data one "t.csv" data two "t.csv" predict y',
    },
    "Predict": {
        "wrong-kind": PLANT + "predict a",
        "unknown-family": PLANT + "predict y using magic",
        "category-metric": PLANT + "predict c using gaussian",
        "bad-layers": PLANT + "predict y { hidden 1, 1, 1, 1, 1, 1, 1, 1, 1 }",
        "bad-setting": PLANT + "predict y { budget 1 min }",
        "not-a-candidate": PLANT + "predict y { keep c }",
        "no-inputs": PLANT + "predict health",
        "leak": "process P { parameter a = y metric y } predict y",
    },
    "Optimize": {
        "bad-goal": PLANT + "optimize { minimize c }",
        "bad-setting": PLANT + "optimize { minimize y hold b = high }",
        "too-large": PLANT + "optimize { minimize y experiments 501 }",
        "nothing-to-move": PLANT + "optimize { minimize y hold a = 1 }",
    },
    "Automaton": {
        "no-states": DATA + "process P { signal s } automaton n",
        "no-time": PLANT + "automaton n",
        "bad-range": PLANT + DATA + "automaton n { allow step == 1 for 2 .. 1 }",
        "bad-setting": PLANT + DATA + "automaton n { allow a == 1 }",
    },
    "Cycles": {
        "no-time": PLANT + "cycles k of s",
        "bad-setting": PLANT + DATA + 'cycles k of s { name worn "abc" }',
    },
    "Batches": {"bad-setting": PLANT + DATA + "batches k { using bayes }"},
    "Anomalies": {"no-time": PLANT + "anomalies k", "bad-setting": DATA + "process P { parameter a } anomalies k"},
    "Classify": {
        "wrong-kind": PLANT + DATA + "classify y from s",
        "no-time": PLANT + "classify health from s",
        "bad-setting": PLANT + DATA + "classify health from s { budget 1 min }",
    },
    "Machine": {
        "unknown-name": PLANT + "machine M { runs Q }",
        "duplicate-name": PLANT + "machine M { sensor S sensor S }",
        "ambiguous-machine": "process P {} machine M machine N",
    },
    "Sensor": {"unknown-name": PLANT + "machine M { sensor S measures z }"},
    "MachineOperation": {"duplicate-name": PLANT + "machine M { operation O { setting v = 1 setting v = 2 } }"},
    "Expression": {
        "type-error": 'process P { parameter a = "text" }',
        "unit-clash": "process P { parameter a = 1 [mm] + 1 [s] }",
    },
    "Number": {"bad-number": "process P { parameter a = 1e999 }"},
    "VariableReference": {"unknown-name": "process P { parameter a = z }"},
    "ColumnReference": {"absent-column": DATA + 'process P { parameter a = column("other") }'},
    "Operation": {
        "unknown-function": "process P { parameter a = cosh(1) }",
        "argument-count": "process P { parameter a = cos(1, 2) }",
    },
}
STATEMENTS = {  # around a setting of each class
    "DataBlock": 'data other "t.csv" {{ {} }}',
    "DataSource": 'data other "t.csv" {{ {} }}',
    "Join": 'data other "t.csv" {{ join "t.csv" on "a" before "a" {{ {} }} }}',
    "Predict": "predict y using best {{ {} }}",
    "Optimize": "optimize {{ minimize y {} }}",
    "Parameter": "process Q {{ parameter p in 0 .. 9 {} }}",
    "Metric": "process Q {{ metric m {} }}",
    "Automaton": "automaton n {{ {} }}",
    "Cycles": "cycles k of s {{ {} }}",
    "Batches": "batches k {{ {} }}",
    "Anomalies": "anomalies k {{ {} }}",
    "Classify": "classify health from s {{ {} }}",
}
LIMITED = [one for one in syntax_by_rule().values() if one.choices or one.bounds]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("constraints")
    (folder / "t.csv").write_text("a,b,y,c,step,s,health\n1,2,3,u,1,4,good\n")
    return folder


def faults_of(path, **options):
    try:
        read_model(path, **options)
    except InputError as error:
        return list(error.faults)
    return []


def built(text):
    """The model, whatever its faults, and those that arise while it is built."""
    source = Source("", text)
    root, _, findings = build_model(parse(source), source)
    return root, findings


def test_each_constraint_has_a_breach_here():
    stated = {
        (eclass.name, re.sub("(?<=.)(?=[A-Z])", "-", name).lower())
        for eclass in metamodels.load_classes("manufacturing")
        for annotation in eclass.eAnnotations
        for name in annotation.details.get("constraints", "").split()
    }
    assert stated == {(eclass, check) for eclass, breaches in BREACHES.items() for check in breaches}


@pytest.mark.parametrize(("eclass", "check"), [(eclass, check) for eclass in BREACHES for check in BREACHES[eclass]])
def test_a_constraint_fires_in_text_and_in_xmi(folder, eclass, check):
    text, without_data = BREACHES[eclass][check], check != "absent-column"
    (fault,) = faults_of(folder / "m.mfg", text=text, without_data=without_data)
    assert (fault.check, fault.position is None) == (check, False)
    root, unresolved = built(text)
    if not unresolved:  # XMI has links, and no names that could be unknown
        metamodels.save(root, folder / "m.xmi")
        found = faults_of(folder / "m.xmi", without_data=without_data)
        assert [(one.check, one.message) for one in found] == [(check, fault.message)]


@pytest.mark.parametrize("syntax", LIMITED, ids=lambda syntax: syntax.rule)
def test_each_choice_and_range_holds_in_xmi(folder, syntax):
    needed = {"BatchEvery": 'time "a"', "Trials": "using cnn", "SearchBudget": "using cnn"}
    needed |= {"EscapeCost": ": category bad x false reject costs 1", "RejectCost": ": category bad x escape costs 1"}
    setting = f"{syntax.details['example']} {needed.get(syntax.rule, '')}"
    root, _ = built(PLANT + DATA + STATEMENTS[syntax.eclass.name].format(setting))
    element = next(one for one in reversed(list(metamodels.contents(root))) if isinstance(one, syntax.eclass))
    number, ends = syntax.feature.eType.eType, syntax.bounds
    beyond = [
        number(ends[key] + step) for key, step in {"minimum": -1, "maximum": 1, "above": 0}.items() if key in ends
    ]
    wrong = ["bogus"] if syntax.choices else beyond + [float("nan"), float("inf")] * (number is float)

    def checks():
        metamodels.save(root, folder / "m.xmi")
        return [one.check for one in faults_of(folder / "m.xmi", without_data=True)]

    assert checks() == []
    for value in wrong:
        element.eSet(syntax.feature, [value] if syntax.feature.many else value)
        assert checks() == [syntax.details.get("check", "bad-setting")], value


def test_wrong_choices_come_at_once_with_their_places_and_hints(folder):
    text = PLANT + DATA + "\ncycles k of s {\n  method wart\n  balance none\n  start bogus }"
    found = faults_of(folder / "m.mfg", text=text)
    assert [(one.check, one.position.line, one.position.column) for one in found] == [
        ("bad-setting", line, 3) for line in (5, 6, 7)
    ]
    assert 'did you mean "ward"' in found[0].message


@pytest.mark.parametrize(
    ("old", "new", "check"),
    [
        ('low="0.0"', 'low="0.0" levels="1 2"', "conflicting-clauses"),
        ('name="b"', 'name="b" column="b" position="2"', "conflicting-clauses"),
        ('rateHertz="1.0"', 'rateHertz="1.0" batchByFile="true"', "conflicting-clauses"),
        ('name="s"', 'name="s" lastPosition="40"', "bad-column"),
        (' high="2.0"', "", "bad-range"),
        ('name="Pen"', 'name="a pen"', "bad-name"),
    ],
)
def test_xmi_can_say_no_more_than_text(folder, old, new, check):
    root, _ = built(PLANT + DATA + "automaton n { allow step == 1 for 1 .. 2 product Pen in 3 .. 4 }")
    (folder / "m.xmi").write_text(metamodels.as_xmi(root).decode().replace(old, new))
    assert [one.check for one in faults_of(folder / "m.xmi", without_data=True)] == [check]


def test_a_setting_that_is_left_out_reads_as_its_default():
    text = PLANT + DATA + "cycles k of s batches l classify health from s"
    cycles, batches, classify = read_model(Path("m.mfg"), without_data=True, text=text).analyses
    assert (cycles.method, cycles.balance, cycles.samples, cycles.start) == ("ward", "undersample", 110, None)
    assert (batches.detector, batches.falseAlarms, batches.family) == ("combined", 0.01, None)
    assert (classify.learner, classify.balance, classify.window) == ("network", "none", 4096)


def test_each_setting_is_described_once_by_a_class_that_has_it():
    """A rule that another class merely borrowed would set a feature with no range, default or help."""
    rules, classes = syntax_by_rule(), metamodels.load_classes("manufacturing")
    elements = [one for eclass in classes for one in (eclass, *eclass.eStructuralFeatures)]
    assert sorted(one["rule"] for element in elements for one in annotations(element) if "rule" in one) == sorted(rules)
    for rule, syntax in rules.items():
        holder = (syntax.part_class or syntax.eclass).python_class
        for owner in (rules[held].eclass.python_class for held in held_by(rule) if rules[held].feature):
            assert any(
                issubclass(one.python_class, holder) and issubclass(one.python_class, owner) for one in classes
            ), (rule, owner)


def test_each_choice_has_its_code():
    from mm2nn.analyses.batches.runtime.detectors import DETECTORS
    from mm2nn.analyses.classify.learners import BALANCERS, LEARNERS
    from mm2nn.data.reader import CHOICES
    from mm2nn.pipeline.fit import FAMILY_RULES

    rules = syntax_by_rule()
    tables = {"Detector": DETECTORS, "Learner": LEARNERS, "Balancing": BALANCERS}
    tables |= {name.title(): words for name, words in CHOICES.items()}
    assert {rule: set(rules[rule].choices) for rule in tables} == {rule: set(table) for rule, table in tables.items()}
    assert set(syntax_of(rules["Predict"].eclass.findEStructuralFeature("family"))[0].choices) <= set(FAMILY_RULES)
