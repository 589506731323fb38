"""A comparison in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor, log10

from mm2nn.common.text import amount, counted, listed
from mm2nn.common.units import factor, is_energy, parse_unit
from mm2nn.comparing.figures import Figures
from mm2nn.comparing.movements import digits_for
from mm2nn.comparing.periods import WILD, Period
from mm2nn.comparing.reading import NOT_APPLIED, USUAL, WHOLE_FILE
from mm2nn.reporting.report import Verdict
from mm2nn.results.summary import KeyFigure

SOME, MANY = 0.05, 0.25  # of a period's rows
MOST_NAMED = 5
BADGES = {"good": "Valid comparison", "fair": "Caution", "poor": "Doubtful"}  # "Good" would be taken for good news
ADDING_UP = ("kg", "m3")  # what is used up, besides energy


@dataclass(frozen=True)
class Wording:
    """Amounts of the metric; for a category, of the share of its level."""

    found: Figures

    @property
    def subject(self) -> str:
        return (
            f"The share of {self.found.level}" if self.found.level else f"The mean of {self.found.metric}{self.per_row}"
        )

    @property
    def per_row(self) -> str:
        """Said wherever a mean could be taken for a total."""
        return " per row" * (self.adds_up and not self.found.level)

    @property
    def scale(self) -> float:
        return 100 if self.found.level else 1

    @property
    def is_energy(self) -> bool:
        return is_energy(self.found.unit)

    @property
    def adds_up(self) -> bool:
        """Whether a total over the rows means anything."""
        return bool(self.found.level) or self.is_energy or any(map(self._measures, ADDING_UP))

    @property
    def stands_out(self) -> bool:
        return self.found.evidence != "none"

    @property
    def is_steady(self) -> bool:
        """Whether chance alone can move the mean as far as it moved."""
        low, high = self.found.shift_interval
        return low <= 0 <= high

    def level(self, value: float) -> str:
        if self.found.level:
            return f"{value:.1%}"
        step = max(abs(self.found.shift), abs(self.found.unexplained))
        return amount(value, self.found.unit, max(digits_for(value, step), 4))

    def size(self, value: float) -> str:
        value = 0 if self.found.is_trifle(value) else abs(value)
        return f"{_hundredths(value)} points" if self.found.level else amount(value, self.found.unit)

    def change(self, value: float) -> str:
        return ("" if self.size(value) == self.size(0) else "-" if value < 0 else "+") + self.size(value)

    def total(self, value: float, digits: int = 3) -> str:
        value = 0 if self.found.is_trifle(value / len(self.found.after)) else value
        return f"{value:z,.1f} rows" if self.found.level else amount(value, self.found.unit, digits)

    @property
    def balance(self) -> KeyFigure:
        """Whether less is a saving or a loss, the model does not tell."""
        found = self.found
        size, reach = self.total(abs(found.saving)), self.total(found.saving_interval[1] - found.saving, 2)
        label = f"Total of {counted(len(found.after), 'row')}"
        difference = f"{size} {'less' if found.saving > 0 else 'more'}"
        if self.stands_out:
            return KeyFigure(label, difference, f"than expected, ± {reach} at 90%{self.hedge}")
        return KeyFigure(label, "As expected", f"within ± {reach} at 90% ({difference})")

    @property
    def hedge(self) -> str:
        return "; borderline" * (self.found.evidence == "borderline")

    def percent(self, value: float) -> str:
        """Of what was expected after; empty where that means nothing."""
        expected = self.found.expected / len(self.found.after)
        is_ratio = not self.found.level and not parse_unit(self.found.unit).is_temperature and self.found.unit != "%"
        if not (is_ratio and abs(value) < expected) or (text := _hundredths(abs(value) / expected)) == "0":
            return ""
        return f"{'-' if value < 0 else '+'}{text}%"

    def _measures(self, unit: str) -> bool:
        return bool(self.found.unit) and factor(parse_unit(self.found.unit), parse_unit(unit)) is not None


def _hundredths(share: float) -> str:
    """With one decimal, or with up to three where one would show nothing."""
    return f"{100 * share:.{max(-2 - floor(log10(share)), 1)}f}" if share >= 1e-5 else "0"


def write_verdict(words: Wording) -> Verdict:
    """The grade says how far the comparison can be trusted, and not whether the change is welcome."""
    found = words.found
    doubts = [*_doubts_about_rows(found), *_doubts_about_suspects(words), *_doubts(found)]
    grade = "poor" if any(is_grave for is_grave, _ in doubts) else "fair" if doubts else "good"
    if found.evidence == "clear" and max(found.outside) <= MANY and (words.is_energy or words.is_steady):
        headline, second, *later = _against_expected(words), _finding(words), _rest(words)
    else:
        headline, second, later = _finding(words), _rest(words), []
    sentences = [headline + _scatter(words), second, *(text for _, text in doubts), *later, *_remarks(words)]
    low, high = found.unexplained_interval
    figures = [
        KeyFigure(
            f"Shift{words.per_row}", words.change(found.shift), f"from {' to '.join(map(words.level, found.means))}"
        ),
        KeyFigure(f"Explained{words.per_row}", words.change(found.shift - found.unexplained), "by the inputs"),
        KeyFigure(
            f"Unexplained{words.per_row}",
            words.change(found.unexplained),
            f"90%: {words.change(low)} to {words.change(high)}",
        ),
    ]
    return Verdict(grade, sentences, figures + [words.balance] * words.is_energy)


def _against_expected(words: Wording) -> str:
    """The news where a saving is sought, or where the inputs mask a change."""
    found = words.found
    percent = words.percent(found.unexplained)[1:]
    percent = percent and f" ({percent})"
    if not words.is_energy:
        way = "higher" if found.unexplained > 0 else "lower"
        return f"{words.subject} is {words.size(found.unexplained)}{percent} {way} than expected from the inputs."
    size, reach = words.total(abs(found.saving)), words.total(found.saving_interval[1] - found.saving, 2)
    way = "less" if found.saving > 0 else "more"
    return f"In all, {found.metric} came to {size}{percent} {way} than expected from the inputs, give or take {reach}."


def _finding(words: Wording) -> str:
    found, (first, second) = words.found, map(words.level, words.found.means)
    way = f"{'rose' if found.shift > 0 else 'fell'} by {words.size(found.shift)}, from {first} to {second}"
    moved = f"{words.subject} {f'stayed at {first}' if found.is_trifle(found.shift) else way}."
    movement = found.movements.get(found.cause)
    if words.is_steady and words.stands_out:
        steady = f"{words.subject} went from {first} to {second}, which chance alone can do."
        return f"{steady} The inputs alone would have moved it by {words.change(found.shift - found.unexplained)}."
    if not (movement.is_plain if movement else words.stands_out) and (words.is_steady or not movement):
        return f"{moved} {'Chance alone can do that, and no' if words.is_steady else 'No'} cause stands out."
    if not movement:
        return f"{moved} The greatest part, {words.change(found.unexplained)}, is one that no input explains."
    went = f"which went from {movement.before} to {movement.after}"
    return f"{moved} The greatest part, {words.change(found.shares[found.cause])}, is due to {found.cause}, {went}."


def _scatter(words: Wording) -> str:
    if not words.found.scatter_changed:
        return ""
    first, second = words.found.scatter
    way = f"{'grew' if second > first else 'shrank'} from ± {words.size(first)} to ± {words.size(second)}"
    return f" {'The' if words.stands_out else 'But the'} scatter that no input explains {way}."


def _rest(words: Wording) -> str:
    found, (low, high) = words.found, map(words.change, words.found.unexplained_interval)
    details = "; ".join(filter(None, (words.percent(found.unexplained), f"90% interval {low} to {high}")))
    left = f"The inputs leave {words.change(found.unexplained)}{words.per_row} unexplained ({details})."
    if max(found.outside) > MANY:
        return f"{left} That interval does not hold outside what the model saw."
    if found.evidence == "clear":
        return f"{left} So something that the model does not see has changed."
    if found.scatter_changed:
        size = "borderline" if words.stands_out else "within the uncertainty"
        return f"{left} That is {size}, but the scatter shows that something else has changed."
    if words.stands_out:
        chance = "chance alone goes beyond the interval in one comparison of ten"
        return f"{left} That is borderline: a hint of a change and no proof, since {chance}. More rows may settle it."
    is_whole = not (found.suspects or any(_doubts_about_rows(found)))
    return f"{left} That is within the uncertainty{', so nothing else need have changed' * is_whole}."


def _doubts_about_rows(found: Figures) -> Iterator[tuple[bool, str]]:
    """Those that the figures lack, or that are of a kind that training never saw. Each with whether it is grave."""
    sides = {"BEFORE": found.before, "AFTER": found.after}
    for side, period in sides.items():
        for far, place in period.far[:MOST_NAMED]:
            shown = f"{'such as ' * (len(far.rows) > 1)}{amount(far.first, digits=6)} in {place}"
            if far.is_wild:
                text = f"Left out of {side}: {counted(len(far.rows), 'row')} with {WILD} of {far.name}, {shown}."
                yield period.dataset.left_out[WILD] > SOME * len(period), text
            else:
                text = f"In {counted(len(far.rows), 'row')} of {side}, {far.name} lies far beyond all others, {shown}."
                yield far.name != found.metric, f"{text} That counts, since it may be real."
        if count := period.declined.total():
            lost = f"{side} has {counted(count, 'row')} with no prediction, which no figure here counts"
            yield count > SOME * len(period), f"{lost}. Most often: {period.declined.most_common(1)[0][0]}"
    for reason in _reasons(found):
        if step := _unlike(found, reason):
            unlike = "So the periods are not alike, and those rows may be the very change."
            yield step > MANY, f"{_lost(found, reason)} {unlike}"
    if any(count > SOME * rows for count, rows in zip(_unusual(found), found.rows, strict=True)):
        yield False, f"{_not_filtered(found)} The model learned from no such rows."
    if freed := [side for side, period in sides.items() if NOT_APPLIED in period.dataset.notes]:
        yield False, f"The model's `where` would leave no rows to compare, so it is not applied to {listed(freed)}."
    if new := range(len(found.predictor.metric.levels), len(found.levels)):
        shares = found.level_shares
        places = sorted(new, key=lambda place: -shares[:, place].max())
        named = (f"{found.levels[at]} ({shares[0, at]:.1%} of BEFORE, {shares[1, at]:.1%} of AFTER)" for at in places)
        yield False, f"The model never saw {listed(named, most=MOST_NAMED)}, so no input can explain that."


def _doubts_about_suspects(words: Wording) -> Iterator[tuple[bool, str]]:
    """It is grave if their shares are greater than the interval allows for."""
    found = words.found
    if names := found.suspects:
        share, is_one = sum(found.shares.get(name, 0) for name in names), len(names) == 1
        it, its, verb = ("it", "its", "reproduces") if is_one else ("them", "their", "reproduce")
        yield (
            abs(share) > found.unexplained_interval[1] - found.unexplained and not found.is_trifle(share),
            f"{listed(names)} almost {verb} {found.metric}, and so may hide a change of it, such as a saving: "
            f"{its} share of {words.change(share)}{words.per_row} may belong to the unexplained part. Leave {it} out "
            "of the inputs, and build again. For a true cause, such as the production, give its range instead, as in "
            "`in 10 .. 50`.",
        )


def _unusual(found: Figures) -> list[int]:
    """How many rows of each period fail a `where` that reads the metric."""
    tables = (one.dataset.table for one in found.periods)
    return [int((table[USUAL] == 0).sum()) if USUAL in table else 0 for table in tables]


def _not_filtered(found: Figures) -> str:
    before, after = _unusual(found)
    failing = f"{counted(before, 'row')} of BEFORE and {after:,} of AFTER fail it, and count"
    return f"The model's `where` on {found.metric} is not applied, since it would hide the change: {failing}."


def _reasons(found: Figures) -> list[str]:
    return [reason for reason in found.left_out[0] | found.left_out[1] if reason != WILD and WHOLE_FILE not in reason]


def _offered(period: Period) -> int:
    return len(period) + sum(period.dataset.left_out.values()) + period.declined.total()


def _unlike(found: Figures, reason: str) -> float:
    """By how much the periods' shares of rows that are left out for it differ; 0 if by little, or as by chance."""
    counts, sizes = [own.get(reason, 0) for own in found.left_out], [_offered(found.before), _offered(found.after)]
    step, pooled = abs(counts[1] / sizes[1] - counts[0] / sizes[0]), sum(counts) / sum(sizes)
    return step if step > max(SOME, 2 * (pooled * (1 - pooled) * (1 / sizes[0] + 1 / sizes[1])) ** 0.5) else 0


def _lost(found: Figures, reason: str) -> str:
    def part(period: Period, side: str) -> str:
        count = period.dataset.left_out.get(reason, 0)
        return f"{counted(count, 'row')} of {side} ({count / _offered(period):.0%})"

    return f"Left out since {reason}: {part(found.before, 'BEFORE')} and {part(found.after, 'AFTER')}."


def _doubts(found: Figures) -> Iterator[tuple[bool, str]]:
    """Each with whether it is grave."""
    for side, period in (("AFTER", found.after), ("BEFORE", found.before)):
        if (share := period.flagged.total() / len(period)) > SOME:
            guess = "so a part of what is unexplained may be the model's own error"
            reason = period.flagged.most_common(1)[0][0]
            yield share > MANY, f"{share:.0%} of {side} lies outside what the model saw, {guess}. Most often: {reason}"
    if found.in_training[1] > SOME:
        yield False, f"{_learned('AFTER', found.in_training[1])}, so a change in it may look smaller than it is."
    if found.summary.grade == "poor":
        yield True, f"The model predicts {found.metric} poorly, so the inputs' shares say little."


def _remarks(words: Wording) -> Iterator[str]:
    found = words.found
    unused = [(name, one) for name, one in found.movements.items() if name not in found.shares and one.is_plain]
    if unused:
        moved = listed((f"{name} (from {one.before} to {one.after})" for name, one in unused), most=MOST_NAMED)
        yield f"Changed too, but not used by the model: {moved}." + " Look there first." * words.stands_out
    if found.in_training[0] > SOME:
        learned = _learned("BEFORE", found.in_training[0])
        yield f"{learned}, so its errors there look too small. The interval and the limits are widened for that."
    for reason in _reasons(found):
        is_usual = found.predictor.parts and reason == f"{found.metric} is empty"  # between two lab values
        if not (is_usual or _unlike(found, reason)):
            yield _lost(found, reason)
    if any(counts := _unusual(found)) and all(
        count <= SOME * rows for count, rows in zip(counts, found.rows, strict=True)
    ):
        yield _not_filtered(found)
    if found.picked_among > 1:
        picked = f"{found.level} was picked among {found.picked_among} levels for how far it moved"
        yield f"{picked}, and the intervals are widened for that. Name another with --level."


def _learned(side: str, share: float) -> str:
    return f"{side if share > 1 - SOME else f'{share:.0%} of {side}'} is the model's own training data"
