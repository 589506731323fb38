"""The grade of an analysis that raises alarms."""

from scipy.special import bdtrc

SHARP, BLUNT = 7.0, 12.0  # standard deviations of the smallest fault that is seen
CHANCE = 0.05
DRIFTING, LEAST_DRIFT = 5, 0.05  # times the rate asked for; a share


def percent(share: float) -> str:
    """As in: 0%; 0.25%; 19%."""
    return f"{float(f'{100 * share:.2g}'):g}%"


def drifts(later: float, asked: float) -> bool:
    """From the share of alarms that the earlier half of the data gives in the later half."""
    return later > max(DRIFTING * asked, LEAST_DRIFT)


def grade_alarms(measured: float, asked: float, trials: int, smallest: float) -> tuple[str, str]:
    """From the rate of false alarms in so many independent trials, and the smallest fault. Also what is amiss."""

    def exceeds(factor: float) -> bool:
        rate = min(factor * asked, 0.5)
        return measured > rate and bool(bdtrc(round(measured * trials) - 1, trials, min(rate / 2, 1)) < CHANCE)

    if exceeds(5):
        return "poor" if measured > 0.2 else "rough", "raises far too many false alarms"
    if smallest > BLUNT:
        return "rough", "sees only gross faults"
    if exceeds(2):
        return "fair", "raises too many false alarms"
    return ("fair", "sees only large faults") if smallest > SHARP else ("good", "")
