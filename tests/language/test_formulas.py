import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mm2nn.ir.functions import FUNCTIONS
from support import examples

TABLE = "length,feed,stock,n,hot,cold,air,moisture,angle,hard,tool,gap,y,Extra,Note\n" + (
    "50,100,2,600,80,20,300,10,30,200, Mill ,,1,4,OK\n" * 2
)


def model(declaration):
    return f"""data "t.csv" process P {{
        parameter length [mm]  parameter feed [mm/min]  parameter stock [m]  parameter n [rpm]
        parameter hot [°C]  parameter cold [°C]  parameter air [K]  parameter moisture [%]  parameter angle [deg]
        parameter hard [HB]  parameter tool: category  parameter gap  metric y
        parameter x {declaration}
    }} predict y"""


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        ("= 2 + 3 * 4 ^ 2", 50),
        ("= -2 ^ 2", -4),
        ("= 2 ^ 3 ^ 2", 512),
        ("= 2 ^ -1 * 4", 2),
        ("= 10 - 4 - 3", 3),
        ("= 8 / -2 / 2", -2),
        ("= not 1 > 2 and 3 > 4 or 1 == 1", 1),
        ("= not length + 1 in (51, 52)", 0),
        ("= length not in (5 [cm])", 0),
        ("[s] = length / feed", 30),
        ("= length / feed [s]", 30),
        ("[s] = length / feed * 60", 30),
        ("[s] = length / feed * 60 [s/min]", 30),
        ("[s] = length / feed * 60 + 10 [s]", 40),
        ("[s] = length / feed * (60 + 1)", 1830),
        ("[mm] = length + stock", 2050),
        ("[mm] = length + 1", 51),
        ("[m] = max(length, stock, 1 [cm])", 2),
        ("[mm/rev] = feed / n", 1 / 6),
        ("[m/min] = pi * length * n", math.pi * 30),
        ("[m/min] = pi * length * n / 1000", math.pi * 30),
        ("[rad/s] = n * 360 [deg/rev]", 20 * math.pi),
        ("[%] = length / stock", 2.5),
        ("[%] = length / length * 100", 100),
        ("= 1 + length / stock", 1.025),
        ("[mm] = length * moisture", 5),
        ("[mm] = length * (100 - moisture) / 100", 45),
        ("[cm] = sqrt(length * length)", 5),
        ("[mm] = (length ^ 3) ^ (1/3)", 50),
        ("[mm] = hypot(3 [cm], 40 [mm])", 50),
        ("[K] = hot", 353.15),
        ("[°F] = hot", 176),
        ("[K] = hot - cold", 60),
        ("[°F] = abs(cold - hot)", 108),
        ("[°C] = air - 290 [K] > 5 [K]", 1),
        ("[°C] = air - air", 0),
        ("[°C] = hot + 5 [K]", 85),
        ("[°C] = (hot + cold) / 2", 50),
        ("= air > 30 [°C]", 0),
        ("= air > cold", 1),
        ("= hot - cold > 50 [K]", 1),
        ("= sin(angle)", 0.5),
        ("= ln(length)", math.log(50)),
        ("= round(2.5) + round(1.26, 1) + floor(1.5) + ceil(1.5)", 7.3),
        ("[MPa] = 3.4 * hard", 680),
        ('[W] = length / column("Extra")', 12.5),
        ('[m] = column("length")', 0.05),
        ('= tool == "MILL"', 1),
        ('= column("Note") in ("ok ", "fine")', 1),
        ("= (length > 1) * 3", 3),
        ("= if(missing(gap), 7, gap)", 7),
        ('= missing(column("Extra")) or column("Extra") > 3', 1),
        ("= if(length > 99, 1)", math.nan),
        ("= length / 0", math.nan),
        (': category = if(length > 9, "Long", "short")', "Long"),
        (": category = length > 99", "no"),
        ("= if(long, 2, 3)  parameter long = length > 9", 2),
    ],
)
def test_value(read, declaration, expected):
    assert read(model(declaration), t=TABLE).datasets["y"].table["x"][0] == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("declaration", "check", "words"),
    [
        ("= length + n", "unit-clash", "[rpm] can't be converted to [mm]"),
        ("[kg] = length / feed", "unit-clash", "[kg]"),
        ("= length > 3 [s]", "unit-clash", "[s]"),
        ("= length + hard", "unit-clash", '"HB" is not a unit'),
        ("[h] = length / feed / 3600", "unit-clash", "by hand"),
        ("[rad/s] = n", "unit-clash", "360 [deg/rev]"),
        ("[K] = hot + 273.15", "unit-clash", "different zeros"),
        ("= hot - air", "unit-clash", "different zeros"),
        ("= sin(length)", "unit-clash", "[rad]"),
        ("= length ^ 1e300", "unit-clash", "too large"),
        ("= tool * 2", "type-error", '"tool" is a category'),
        ("= tool == 3", "type-error", 'in quotes: "3"'),
        ('= length == "a"', "type-error", '"length" is a number'),
        ("= 0 < length < 5", "type-error", "chain"),
        ("= length and 1 > 0", "type-error", "condition"),
        ("= length in (feed)", "type-error", "list"),
        ('= "a"', "type-error", "x: category"),
        (": category = 1", "type-error", "gives a number"),
        ('= column("Extra") > 1 and column("Extra") == "a"', "type-error", "both"),
        ("= round(length, feed)", "type-error", "decimals"),
        ("= sqr(length)", "unknown-function", '"sqrt"'),
        ("= log(length)", "unknown-function", "log10"),
        ("= abs(1, 2)", "argument-count", "1 argument,"),
        ("= column(length)", "argument-count", "quotes"),
        ("= 1e999", "bad-number", "too large"),
        ("= lenght * 2", "unknown-name", '"length"'),
    ],
)
def test_fault(faults, declaration, check, words):
    (fault,) = faults(model(declaration), t=TABLE)
    assert fault.check == check
    assert words in fault.message


def test_a_truth_value_is_stored_as_a_number(read):
    (step,) = read(model("= length > 1"), t=TABLE).datasets["y"].query.variables.steps
    assert step.expression.function == "if"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=examples(25))
@given(st.lists(st.tuples(st.sampled_from("+-*/"), st.booleans(), st.integers(1, 9)), max_size=6))
def test_sums_of_products_agree_with_arithmetic(read, links):
    text, terms = "7", [7.0]
    for operator, negative, size in links:
        number = -size if negative else size
        text += f" {operator} {number}"
        if operator in "+-":
            terms.append(number if operator == "+" else -number)
        else:
            terms[-1] *= number if operator == "*" else 1 / number
    assert read(model(f"= {text}"), t=TABLE).datasets["y"].table["x"][0] == pytest.approx(sum(terms))


@pytest.mark.parametrize("name", [name for name, each in FUNCTIONS.items() if each.units and each.takes == "n"])
def test_a_formula_can_call_every_function_of_one_number(read, name):
    table = read(model(f'= {name}(column("Extra") / 8)'), t=TABLE).datasets["y"].table
    assert table["x"].iloc[0] == pytest.approx(FUNCTIONS[name].vector(np.array(0.5)))
