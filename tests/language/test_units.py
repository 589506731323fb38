import pytest
from hypothesis import given
from hypothesis import strategies as st

from mm2nn.common import units
from mm2nn.common.units import factor, parse_unit, shift


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("min", "s", 60),
        ("µm", "mm", 0.001),
        ("μm", "um", 1),
        ("rpm", "Hz", 1 / 60),
        ("U/min", "RPM", 1),
        ("min-1", "1/min", 1),
        ("min⁻¹", "rpm", 1),
        ("Nm", "N·m", 1),
        ("N/mm2", "MPa", 1),
        ("mPa s", "cP", 1),
        ("m3/h", "l/min", 1000 / 60),
        ("mm³", "cm^3", 0.001),
        ("mm/rev", "mm", 1),
        ("barg", "kPa", 100),
        ("KWH", "J", 3.6e6),
        ("kJ/kg K", "J/(kg*°C)", 1000),
        ("°F/min", "K/min", 5 / 9),
        ("wt%", "1", 0.01),
        ("pcs/h", "parts/min", 1 / 60),
        ("bottles/min", "bottles/h", 60),
        ("°", "rad", 0.017453292519943),
        ("t", "Kg", 1000),
        ("mm", "rpm", None),
        ("rpm", "rad/s", None),
        ("Nm3/h", "m3/h", None),
        ("HRC", "%", None),
    ],
)
def test_factor(source, target, expected):
    assert factor(parse_unit(source), parse_unit(target)) == (expected and pytest.approx(expected, rel=1e-12))


def test_temperature_scales_have_their_own_zeros():
    assert shift(parse_unit("°C"), parse_unit("K")) == 273.15
    assert shift(parse_unit("deg C"), parse_unit("°F")) == 32


@pytest.mark.parametrize("text", ["HRC", "pH", "Ra", "dB", "ton", "9**9**9**9", "km^99", "m*" * 500, "((m))", "kdegC"])
def test_what_is_not_understood_is_an_unknown_unit(text):
    assert parse_unit(text).unknown_words


@given(st.text() | st.text("mskK°C%/*^()-.0123² ", max_size=12))
def test_any_text_is_a_unit_that_converts_to_itself(text):
    assert factor(parse_unit(text), parse_unit(text)) == 1


def test_the_commonest_words_mean_what_pint_says():
    words = ["degC", *(prefix + stem for prefix in ("", *units._SI_PREFIXES) for stem in units._SI)]
    for word in filter(units._si, words):
        ours, pints = units._si(word), units._from_pint(word)
        assert (ours.dimensions, ours.offset, ours.scale) == (
            pints.dimensions,
            pints.offset,
            units.tidy(pints.scale),
        ), word
