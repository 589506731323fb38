"""The factors by which a column grows if it comes in another unit, as far as its declared unit tells."""

from mm2nn.common.units import factor, is_energy, parse_unit

DECIMAL = (10, 100, 1e3, 1e4, 1e5, 1e6, 1e9)  # prefixes, and a lost decimal point
OF_ANY_KIND = (60, 3_600, 25.4, 14.504, 6.895)  # times, the inch, and psi
USUAL_UNITS = (
    "mm cm m in ft",
    "g kg t oz lb",
    "s min h d week",
    "N kN lbf kgf",
    "N*m lbf*ft lbf*in",
    "Pa kPa MPa mbar bar psi ksi mmHg inHg mmH2O inH2O",
    "J kJ MJ Wh kWh BTU",
    "W kW",
    "l m3 gal",
    "l/s l/min l/h m3/h gal/min",
    "kg/s kg/min kg/h t/h lb/h",
    "mm/s mm/min m/s m/min in/min ft/min",
    "mm/rev in/rev",
    "rpm rps",
    "° rad",
    "V A % K",
)


def factors_from(unit: str) -> dict[float, str]:
    """Each with the unit that it leads to, if that is known. A unit of no usual kind may be anything."""
    own = parse_unit(unit)
    alike = {
        factor(own, other) or 1: name * (own.basis not in ("apparent", "reactive"))  # kvar is no W
        for name in " ".join(USUAL_UNITS).split() * bool(unit)
        if (other := parse_unit(name)).dimensions == own.dimensions and is_energy(name) == is_energy(unit)
    }
    unnamed = DECIMAL if alike else DECIMAL + OF_ANY_KIND
    return alike | {one: alike.get(one, "") for size in unnamed for one in (size, 1 / size)}
