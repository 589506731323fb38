"""The spellings of units in plants, historians and labs, and the symbols that each may stand for.

This is text alone, so it is quick. `units.py` does the arithmetic.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product

LONGEST_UNIT = 60
MOST_READINGS = 64

_PREFIXES = {"n": "nano", "u": "micro mikro", "m": "milli", "c": "centi zenti", "d": "deci", "da": "deca"}
_PREFIXES |= {"h": "hecto", "k": "kilo", "M": "mega", "G": "giga"}

# A symbol, the prefixes that plants give it, and its names.
_METRIC = {
    "m": ("n u m c d k", "meter metre"),
    "g": ("n u m k", "gram gramme gramm"),
    "s": ("n u m", "second sekunde sekunden"),
    "l": ("u m c d h k M", "liter litre"),
    "N": ("m c da k M", "newton"),
    "Nm": ("m c d k", "newtonmeter newtonmetre"),
    "Pa": ("da h k M G", "pascal"),
    "bar": ("u m d k", "bar"),
    "J": ("m k M G", "joule"),
    "cal": ("k M G", "calorie"),
    "W": ("u m k M G", "watt"),
    "Wh": ("k M G", "watthour"),
    "VA": ("k M", ""),
    "VAh": ("k M", ""),
    "var": ("k M", ""),
    "varh": ("k M", ""),
    "V": ("u m k", "volt"),
    "A": ("u m k", "ampere amp"),
    "ohm": ("u m k M", "ohm"),
    "Hz": ("k M G", "hertz"),
    "mol": ("u m k", "mole"),
    "Torr": ("m", "torr"),
}

# Further symbols and spellings. A spelling matches in any case; one that stands twice has two readings.
_SPELLINGS = {
    "°C": "c oc degc gradc celsius centigrade cel 摄氏度",
    "°F": "f degf fahrenheit",
    "K": "°k degk kelvin kelvins",
    "°R": "degr rankine",
    "°": "deg degs degree degrees grad",
    "rad": "radian radians",
    "mrad": "",
    "s": "sec secs sek с сек 秒",
    "ms": "msec msecs мс",
    "us": "usec",
    "min": "mins minute minutes minuten mn мин 分钟",
    "h": "hr hrs hour hours std stunde stunden ч 小时",
    "d": "day days tage",
    "week": "weeks wk",
    "year": "years yr",
    "m": "mtr м 米",
    "cm": "см 厘米",
    "mm": "мм 毫米",
    "um": "micron microns мкм 微米",
    "in": 'inch inches zoll "',
    "uin": "microinch microinches",
    "thou": "mil mils",
    "ft": "foot feet",
    "yd": "yard yards",
    "mile": "miles",
    "l": "lt ltr л",
    "ccm": "cc",
    "cbm": "",
    "gal": "gals gallon gallons usgal",
    "g": "gr gm gms г 克",
    "kg": "kgs кг 千克 公斤",
    "t": "tonne tonnes tonnen mt т",
    "grain": "gr grains",
    "lb": "lbs lbm pound pounds",
    "oz": "ounce ounces",
    "lbf": "lb lbs",
    "kgf": "kp кгс",
    **dict.fromkeys(("gf", "ozf", "kip", "Ncm", "Nmm", "Ws", "Ah", "mAh", "eV", "keV", "MeV"), ""),
    "bar": "бар",
    "mbar": "мбар",
    "Pa": "па 帕",
    "kPa": "кпа 千帕",
    "MPa": "мпа 兆帕",
    "ksi": "kpsi",
    "psf": "",
    "dyn": "dyne dynes",
    "kW": "квт",
    "psi": "",
    "atm": "atmosphere atmospheres атм",
    **dict.fromkeys(("mmHg", "cmHg", "inHg", "mmH2O", "cmH2O", "mH2O", "inH2O", "ftH2O", "ksc"), ""),
    "Btu": "btus",
    "hp": "horsepower",
    "PS": "",
    "ohm": "ω",
    "mohm": "mω",
    "kohm": "kω",
    "Mohm": "mω",
    **dict.fromkeys(("uS", "mS", "siemens", "tesla", "henry", "molar", "megavolt", "millipascal", "lux"), ""),
    "gravity": "gn",
    "cP": "centipoise cps",
    "mPas": "",
    "Pas": "",
    "cSt": "centistokes",
    "Hz": "cps гц",
    "rev": "revs revolution revolutions turn turns u r tr об",
    "rpm": "upm",
    **dict.fromkeys(("rps", "ipm", "ipr", "ips", "mpm", "lpm", "lph", "gpm", "gph", "igpm", "cfm", "cfh", "cmh"), ""),
    "fpm": "sfm sfpm",
    "kph": "kmh",
    "mph": "",
    "pcs": "pc piece pieces part parts unit units count counts ea stk stück cycle cycles shot shots tooth teeth",
    "%": "pct percent prozent",
    "‰": "permille",
    **dict.fromkeys(("%wt", "%vol", "%mol", "ppm", "ppmw", "ppmv", "ppb", "Nl", "scfm", "slpm", "sccm", "tph"), ""),
    "%RH": "rh",
}

# Units that convert to no other. Which ton, and whose barrel? Normal cubic metres are no volume.
OPAQUE = {
    **{"ton": "tons", "bbl": "barrels", "Nm3": "", "Sm3": "", "scf": "", "sl": "", "€": "eur", "$": "usd", "£": "gbp"},
    **dict.fromkeys(("pH", "dB", "dBA", "HRC", "HRB", "HV", "HB", "HBW", "NTU", "Brix", "ata", "cwt"), ""),
    **dict.fromkeys(("scfh", "mmscfd", "mgd", "bpd", "MMBtu", "ticks"), ""),
}

# Spellings whose case does not tell what they are, in just this case. The likeliest comes first.
_UNSURE = {
    "S": ("s", "siemens"),
    "H": ("h", "henry"),
    "T": ("t", "tesla"),
    "M": ("m", "molar"),
    "G": ("g", "gravity"),
    "g": ("g", "gravity"),
    "Mg": ("mg", "t"),
    "MV": ("mV", "megavolt"),
    "mPa": ("millipascal", "MPa"),
}
# Too rare to be meant by another case.
_RARE = {"mM", "uM", "mT", "uT", "mH", "uH", "uF", "nF", "pF", "mWh", "mHz", "mVA", "L", "mL", "uL"}

_OF_DEGREES = r"(?:°|(?<![^\W\d])(?:deg(?:ree)?s?|grad(?:os|i)?|degr[ée]s?)|\ufffd)[ ._-]*"
_JOINT = r"[ *._-]*"
_OF_WATER = r"water(?:[ _](?:column|gauge))?|(?<=mm)[ .]?c\.?[ae]\b\.?"
_PHRASES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"[ _]per[ _]|\s*/\s*", "/"),
        (rf"{_OF_DEGREES}(?:c|с|celsius|centigrade)(?![^\W\d])|(?-i:(?<!\w)[o?]C\b)", "°C"),
        (rf"{_OF_DEGREES}(?:f|fahrenheit)(?![^\W\d])|(?-i:(?<!\w)[o?]F\b)", "°F"),
        (rf"{_OF_DEGREES}(?:k|kelvin)(?![^\W\d])", "K"),
        (r"\b(?:sq|square)[ ._]*(mm|cm|m|in|ft)(?:(?<=in)ch)?\b", r"\1^2"),
        (r"\b(?:cu|cubic)[ ._]*(mm|cm|m|in|ft)\b", r"\1^3"),
        (r'(?<![^\W\d])(?:inch(?:es)?|")(?=[ ._]*(?:of|h2o|hg|w\.?[cg]|water))', "in"),
        (
            rf"\b(mm|cm|m|in|ft){_JOINT}(?:of )?(?:h2[o0]|w\.?[cg]\b\.?|(?<=m)(?-i:WS)|(?<=mm)ws|aq|{_OF_WATER})(?!\w)",
            r"\1H2O",
        ),
        (r"\bmm[ _]ws\b|\bмм[ .]*вод[ .]*ст\.?", "mmH2O"),
        (r"(?-i:\bm[ .]?(?:CE|ca|c\.a\.?)(?!\w))", "mH2O"),
        (r"\biw[cg]\b", "inH2O"),
        (r"\bмм[ .]*рт[ .]*ст\.?", "mmHg"),
        (rf"\b(?:um|microns?){_JOINT}(?:of )?hg\b", "mTorr"),
        (rf"\b(mm|cm|in){_JOINT}(?:of )?(?:hg|mercury)", r"\1Hg"),
        (r"(?<=h2o|.hg)[ _]*(?:@|at )[ _]*\d+[ °]*[cf]\b", ""),  # the liquid's temperature matters by 0.2%
        (r"\bp\.s\.i\.?(?:([gad])\b\.?)?", r"psi\1"),
        (r"\batü\b", "ksc(g)"),
        (r"(?-i:^mb$)", "mbar"),
        (r"\b(?:kgf?|kp)/cm\^?2|\bkgf?cm2|\bкгс?/см\^?2", "ksc"),
        (r"\b(?:kg|kp)/mm\^?2", "kgf/mm^2"),
        (r"\b(?:lb[fs]?|pounds?)/in\^?2", "psi"),
        (rf"\bmpa{_JOINT}s(?:ec)?\b", "mPas"),
        (r"\b([ns])m\^?3|\bm\^?3 ?(?:\(n\)|n\b|i\.? ?n\b\.?)", lambda found: f"{(found[1] or 'N').upper()}m3"),
        (r"(?-i:\bS/(?=c?m\b))", "siemens/"),
        (rf"%{_JOINT}\(?r\.? ?[hf]\b\.?\)?|\br\.?[hf]\.?{_JOINT}%", "%RH"),
        (r"%[ _]*\(?(?:wt|w/w|m/m|mass|by weight)\b\.?\)?|\b(?:wt|weight|mass|gew|ma)[ ._-]*%", "%wt"),
        (r"%[ _]*\(?(?:vol|v/v|by volume)\b\.?\)?|\bvol[ ._-]*%", "%vol"),
        (r"%[ _]*mol\b|\bmole?[ ._-]*%", "%mol"),
        (r"\b(?:metric[ _]ton(?:ne)?s?)\b", "t"),
        (r"\bus[ _]?(gal|gpm|gph)\b", r"\1"),
        (r"\b([mk]?[av]) ?(?:ac|dc|rms)\b", r"\1"),
        (r"(?<=[^\W\d])-(?=[^\W\d])", "*"),
        (r"(?<=[^\W\d])\.$", ""),
    )
]
_PRESSURE = r"(?:[mk]?bar|psi|[hkm]?pa|ksc|torr|(?:mm|cm|m|in|ft)(?:h2o|hg))"
_REFERENCE = r"(g|gauge|gage|ü|eff|(?<!bar)rel|(?<=[(\[ _])[er])|(a|abs|absolute|absolut)|(?<!pa)d|diff"
_REFERENCED_PRESSURE = re.compile(
    rf"(?<![^\W_])({_PRESSURE})(?:[ _]*[(\[](?:{_REFERENCE})\.?[)\]]|[ _,.*-]*(?:{_REFERENCE})(?![^\W_])\.?)",
    re.IGNORECASE,
)
_DIFFERENCE = re.compile(r"(?:[Δ∆]|(?i:delta|diff))[ _]*(.+)|(.+?)[ _]+\(?(?i:delta|diff|difference)\.?\)?")
_QUALIFIER = re.compile(
    r"(?<![^ _])(?:rms|avg|mean|max|peak|pk|dry|wet|ra|rz|spe[cz]|net|gross|total|actual|zone ?\d+)(?![^\W_])"
    r"|(?:(?<=%)|(?<=pp[mb])) [^\W\d][\w ]*$",
    re.IGNORECASE,
)
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_LOOK_ALIKES = str.maketrans("º˚⁰ᵒ·⋅∙•×−″∕", '°°°°*****-"/', "Â")

# A power of ten may lead, as in "0.1 °C" and "10^-3 mm".
SCALE = re.compile(r"(0[.,]0*1|1/10+(?= )|10+|10\^-?\d\d?|1[eE][-+]?\d\d?)[ *]*(?=[^\W\d]|[°%])")
WORD = re.compile(r'(?i:(?:mm|cm|m|in|ft)H2O)|[NS]m3|(?:[^\W\d]|[°%‰"€$£])+')
_FACTOR = r"\(?W(?:(?:\^|\*\*)-?\d|-\d|[234])?\)?"
_SHAPE = re.compile(rf"(?:1?/)?{_FACTOR}(?:(?: ?[*.] ?| |/(?:\d+ ?)?|(?<=[23])){_FACTOR})*")


def _vocabulary() -> Iterator[tuple[str, str]]:
    """Each symbol with each of its spellings."""
    for symbol, (prefixes, names) in _METRIC.items():
        for prefix in ("", *prefixes.split()):
            yield prefix + symbol, prefix + symbol
            for first, name, plural in product(_PREFIXES.get(prefix, "").split() or [""], names.split(), ("", "s")):
                yield prefix + symbol, first + name + plural
    for symbol, spellings in (_SPELLINGS | OPAQUE).items():
        yield from ((symbol, spelling) for spelling in (symbol, *spellings.split()))


_IN_ANY_CASE = defaultdict[str, dict[str, None]](dict)
for _symbol, _spelling in _vocabulary():
    _IN_ANY_CASE[_spelling.casefold()][_symbol] = None
SYMBOLS = frozenset(symbol for symbol, _ in _vocabulary()) | _RARE


def symbols_for(word: str) -> tuple[str, ...]:
    """What one word may stand for. `mW` is a milliwatt, but `MW` and `mw` may have lost their case."""
    if word in _UNSURE:
        return _UNSURE[word]
    if word in _RARE or (word in SYMBOLS and not (word.isupper() or word.islower())):
        return (word,)
    found = tuple(_IN_ANY_CASE.get(word.casefold(), ()))
    if word.startswith("m") and not word.islower():
        found = tuple(symbol for symbol in found if not symbol.startswith("M"))
    elif word.startswith("MΩ"):
        found = ("Mohm",)
    return found or (("%",) if "%" in word else ())


@lru_cache(maxsize=4096)
def normalise(text: str) -> tuple[str, str]:
    """With one form for each sign and phrase, and apart from it "gauge", "absolute" or "difference" if it says so."""
    text = re.sub("(?<=[^\\s(])[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda found: "^" + found[0].translate(_RAISED), text.strip())
    text = " ".join(unicodedata.normalize("NFKC", text.translate(_LOOK_ALIKES)).split())
    text, basis = text.replace("μ", "u").replace("Μ", "U"), ""
    if difference := _DIFFERENCE.fullmatch(text):
        text, basis = difference[1] or difference[2], "difference"
    for pattern, replacement in _PHRASES:
        text = pattern.sub(replacement, text)
    if found := _REFERENCED_PRESSURE.fullmatch(text):
        basis = "gauge" if found[2] or found[4] else "absolute" if found[3] or found[5] else ""
    text = _REFERENCED_PRESSURE.sub(r"\1", text)
    return text, basis if basis != "difference" or text.casefold() in ("°c", "°f", "k", "c", "f", "°r") else ""


def strip_qualifiers(text: str) -> str:
    """Without the words that say what was measured: `mm/s RMS`, `% of max`, `ppm O2`, `zone 1 °F`."""
    return re.sub(r"[ _]+(?=[*/]|$)", "", _QUALIFIER.sub("", text)).strip()


def with_basis(text: str, basis: str) -> str:
    """The reverse of what `normalise` takes apart."""
    return {"gauge": f"{text}(g)", "absolute": f"{text}(a)", "difference": f"Δ{text}"}.get(basis, text)


def words_of(text: str) -> list[str]:
    """The names and symbols in a unit's text, without its scale and operators."""
    return WORD.findall(_scale_and_rest(text)[1])


def is_well_formed(text: str) -> bool:
    """Whether it is a product of words, as `kJ/kg K` is and `zone 1` and `°C x10` are not."""
    return len(text) <= LONGEST_UNIT and bool(_SHAPE.fullmatch(WORD.sub("W", _scale_and_rest(text)[1])))


@lru_cache(maxsize=4096)
def is_known_unit(text: str) -> bool:
    """Whether it is made of nothing but the spellings above."""
    return len(text) <= LONGEST_UNIT and is_well_formed(text) and all(map(symbols_for, words_of(text)))


def readings(text: str) -> list[str]:
    """Every way to write it in symbols. A word that is none of ours stays."""
    scale, rest = _scale_and_rest(text)
    choices = product(*(symbols_for(word) or (word,) for word in WORD.findall(rest)))
    template = WORD.sub("{}", rest.replace("{", "{{").replace("}", "}}"))
    basis = normalise(text)[1]
    return [with_basis(scale + template.format(*words), basis) for words in islice(choices, MOST_READINGS)]


def literal_reading(text: str) -> str:
    """In symbols, but for the words that leave a choice. A symbol in its proper case leaves none."""
    scale, rest = _scale_and_rest(text)
    in_capitals = rest.isupper() and len(WORD.findall(rest)) > 1  # as in L/S and M3/H

    def symbol(found: re.Match[str]) -> str:
        symbols = symbols_for(word := found[0])
        is_settled = len(symbols) == 1 or (in_capitals and len(word) == 1 and symbols)
        return symbols[0] if is_settled else "lb" if word.lower() == "lbs" else word

    return with_basis(scale + WORD.sub(symbol, rest), normalise(text)[1])


def _scale_and_rest(text: str) -> tuple[str, str]:
    text = normalise(text)[0]
    return (found[0], text[found.end() :]) if (found := SCALE.match(text)) else ("", text)
