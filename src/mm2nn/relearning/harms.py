"""Signs that new rows contradict the earlier ones, or make no sense. They spoil a version, though it wins on them."""

from collections.abc import Iterator, Sequence

from mm2nn.comparing.uncertainty import FEWEST_ROWS
from mm2nn.pipeline.validation import MUCH_WORSE
from mm2nn.relearning.trial import AS_GUESSED, UNFIT, Contest

HARMED = 1.5  # times the error on the earlier rows. Short of that, a plant that drifts is worth following.


def tell_harms(earlier: Sequence[Contest], later: Sequence[Contest], margin: float) -> Iterator[str]:
    """From a version's contests with the current one, on the rows that this has learned and on new ones."""
    unfit = [one for one in later if one.target and _is_beyond(one, one.target.error, UNFIT, margin)]
    for one in earlier:
        was, now = usual_error(one), one.figures[1]
        if _is_beyond(one, was, HARMED, margin) or (unfit and now > MUCH_WORSE * was and one.loses()):
            yield (
                f"On the earlier data, {one.measure} rises from its usual {one.describe(was)} to {one.describe(now)}, "
                "so one model does not fit both."
            )
    for one in later:
        if not one.target or len(one.now) < FEWEST_ROWS:
            continue
        is_guess = one in unfit and one.figures[1] >= AS_GUESSED * max(one.spread, one.target.guess_error or 0)
        if is_guess or (one.is_unrelated and not one.has_skill):
            yield (
                f"On the new data it does hardly better than a guess, though {one.measure} was "
                f"{one.describe(one.target.error or 0)} in validation."
            )


def tell_losses(earlier: Sequence[Contest]) -> Iterator[str]:
    """Smaller ones, which bar no version. Both have learned these rows, so their errors can be compared as they are."""
    for one in earlier:
        was, now = one.figures
        if now > MUCH_WORSE * was and one.loses():
            yield (
                f"On the earlier data, {one.measure} rises from {one.describe(was)} to {one.describe(now)}, so it "
                "strikes a balance between the two. If the earlier data no longer holds, learn again with `--forget`."
            )


def usual_error(earlier: Contest) -> float:
    """Of the current version. It has learned these rows, so they may flatter it."""
    assert earlier.target
    return max(earlier.figures[0], earlier.target.error or 0)


def _is_beyond(contest: Contest, was: float | None, times: float, margin: float) -> bool:
    """Whether the new version's error is so many times another, and R² or accuracy lower by over the margin."""
    target, now = contest.target, contest.figures[1]
    if was is None or not target:
        return False
    spread = max(contest.spread, target.guess_error or 0) or 1
    return now > times * was and (now - was if target.levels else (now**2 - was**2) / spread**2) > margin
