"""Numbers and counts as they stand in a sentence."""


def amount(value: float, unit: str = "", digits: int = 3) -> str:
    rounded = float(f"{value:.{digits}g}")
    text = f"{rounded:,.0f}" if 1 <= abs(rounded) < 1e12 and rounded.is_integer() else f"{rounded:,.{digits}g}"
    return f"{text} {unit}".strip()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
