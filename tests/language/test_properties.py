"""Generated models are read as they were meant, and damaged ones are refused with a message."""

import contextlib
import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mm2nn.common.errors import InputError
from mm2nn.language import declared_variables
from mm2nn.language.formulas.compiler import FUNCTION_NAMES
from support import examples

QUICK = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
NAMES = ["feed", "Größe", "温度", "_x1", "data", "process", "flow", "predict", "note", "order", "android", "e5"]
UNITS = ["", "mm", "°C", "mm/min", "%", "N/mm²", "HRC", "J/kg K"]
SPACES = [" ", "\n", "\r\n", "\t", " /* } */ ", ' // " {\n']
STRAYS = 'model data process metric parameter predict flow where in from missing using as hidden { } ( ) [ ] " , : = ..'
STRAYS += " -> - ^ /* 0 -1 1e999 99999999999 '' [] [°C] \"\" y P column( file category \0 é"
HEADINGS = st.text("ab \"'\\/*{}°é", max_size=6)
TABLE = "x,tool,y\n" + "".join(f"{row - 2},{'AB'[row % 2]},{row * row}\n" for row in range(5))
WHOLE = """model M data "t.csv" { where x > -5 and tool in ( "A" , "B" ) group by "tool" order by 1 missing -9999 }
process P { equipment E { parameter x [mm] in -2 .. 2 } parameter tool : category in ( A , B ) }
process Q { parameter z [m] = if ( tool == "A" , x * 2 , 1 [in] ) metric y [J] from "y" missing "?" }
flow P -> Q predict y using network as first { inputs x , z keep x hidden 4 , 2 }"""


@st.composite
def models(draw):
    """The words of a model, and the name, unit, column, kind and lower bound of each variable."""
    words, variables = [], []
    for place, name in enumerate(draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=6, unique=True))):
        if not place or draw(st.booleans()):
            words += ["}"] * bool(place) + ["process", f"P{place}", "{"]
        unit, category = draw(st.sampled_from(UNITS)), draw(st.booleans())
        column = draw(st.none() | HEADINGS.map(f"{place}{{}}.".format))
        low = None if category else draw(st.none() | st.floats(-1e300, 1e3))
        quote = draw(st.sampled_from("\"'"))
        clauses = [
            [f"[{unit}]"] * bool(unit),
            [":", "category"] * category,
            ["from", quote + column.replace(quote, 2 * quote) + quote] if column else [],
            ["in", repr(low), "..", "2e3"] if low is not None else [],
        ]
        words += ["parameter", name, *(word for clause in draw(st.permutations(clauses)) for word in clause)]
        variables.append((name, unit, column, category, low))
    return [*words, "}"], variables


@QUICK
@given(models(), st.randoms(use_true_random=False))
def test_a_generated_model_is_read_as_meant(read, model, random):
    words, variables = model
    found = declared_variables(read("".join(word + random.choice(SPACES) for word in words)).root)
    assert [(one.name, one.unit, one.column, one.category, one.low) for one in found] == variables


@st.composite
def damaged(draw):
    words = WHOLE.split()
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(words) - 1))
        words[at : at + draw(st.integers(0, 2))] = draw(st.lists(st.sampled_from(STRAYS.split() + words), max_size=2))
    return " ".join(words)


def test_the_model_to_be_damaged_is_sound(read):
    assert len(read(WHOLE, t=TABLE).datasets["first"].table) == 5


@settings(QUICK, max_examples=examples(100))
@given(damaged())
def test_a_damaged_model_is_read_or_refused_with_a_place(read, text):
    try:
        read(text, t=TABLE)
    except InputError as error:
        assert error.faults
        assert all(fault.check and fault.position for fault in error.faults)


def _joined(pattern, *parts):
    return st.builds(pattern.format, *parts)


def _arithmetic(inner):
    return st.one_of(
        _joined("{} {} {}", inner, st.sampled_from("+-*"), inner),
        _joined("-{}", inner),
        _joined("({})", inner),
        _joined("({}) ^ 2", inner),
        _joined("abs({})", inner),
        _joined("{}({}, {})", st.sampled_from(["min", "max"]), inner, inner),
    )


@QUICK
@given(st.recursive(st.sampled_from(["x", "2", "0.5", "x ^ 2"]), _arithmetic, max_leaves=8))
def test_a_formula_has_the_value_that_python_gives_it(read, formula):
    text = f'data "t.csv" process P {{ parameter x parameter z = {formula} metric y }} predict y'
    expected = [eval(formula.replace("^", "**"), {"x": x}) for x in range(-2, 3)]  # noqa: S307
    assert read(text, t=TABLE).datasets["y"].table["z"].tolist() == pytest.approx(expected)


def _anything(inner):
    return st.one_of(
        _joined("({} {} {})", inner, st.sampled_from([*"+-*/^<", "==", "!=", "and", "or"]), inner),
        _joined("({} {})", st.sampled_from(["-", "not"]), inner),
        _joined("({} in ({}, {}))", inner, inner, inner),
        _joined("{}({})", st.sampled_from(FUNCTION_NAMES), st.lists(inner, min_size=1, max_size=3).map(", ".join)),
    )


LEAVES = [
    "x",
    "x",
    "tool",
    '"A"',
    "0",
    "2",
    "0.5",
    "400",
    "1e308",
    "1e-320",
    "pi",
    "1 [m]",
    "20 [°C]",
    "5 [%]",
    "9 [deg]",
]
FORMULAS = st.recursive(st.sampled_from(LEAVES), _anything, max_leaves=6)


@settings(QUICK, max_examples=examples(100))
@given(FORMULAS, st.sampled_from(["", "[mm]", "[K]", ": category"]))
def test_any_formula_gives_finite_values_or_a_message(read, formula, clause):
    variables = f"parameter x [mm] parameter tool: category parameter z {clause} = {formula} metric y"
    with contextlib.suppress(InputError):
        values = read(f'data "t.csv" process P {{ {variables} }} predict y', t=TABLE).datasets["y"].table["z"]
        assert all(isinstance(value, str) or math.isfinite(value) for value in values.dropna())
