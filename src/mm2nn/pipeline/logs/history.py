"""Writes the program around a soft sensor's core: its clock, its terms, the lab's correction and the status."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from mm2nn.common.text import duration
from mm2nn.ir.expressions import Call, Expression, Reference, call, join_terms
from mm2nn.ir.history import in_core, with_history
from mm2nn.ir.predictor import STATUS, Metric, Predictor
from mm2nn.ir.program import Define, Field, Program, Stateful, Step
from mm2nn.ir.stateful import Lag
from mm2nn.learning.dynamics.correction import AGE, CORRECTION, ONE, Correction
from mm2nn.learning.dynamics.course import Sensor
from mm2nn.learning.dynamics.dynamics import Dynamics
from mm2nn.pipeline.logs.error_bars import ErrorBars
from mm2nn.pipeline.logs.log import ADVANCE, TICK_TIME
from mm2nn.pipeline.logs.term_checks import course_note
from mm2nn.pipeline.status import outside_note
from mm2nn.scoring.log_schema import LogSchema

TOO_SHORT = "The history is too short, since the log has just begun or had a gap. "
_AGO = "lab.ago"


def uncorrected(metric: Metric) -> str:
    """The core's output that the lab's values are set against."""
    return f"uncorrected_{metric.name}"


def correction_field(metric: Metric) -> Field:
    """The core's input that is added to its estimate."""
    return Field(f"{metric.name}_correction", f"{metric.name}_correction", unit=metric.unit, optional=True)


def error_bar_field(metric: Metric) -> Field:
    """The core's input for half the width of its interval."""
    return Field(f"{metric.name}_error_bar", f"{metric.name}_error_bar", unit=metric.unit, optional=True)


@dataclass(frozen=True, eq=False)
class History:
    """All that stands between a log and the core."""

    variables: Program
    schema: LogSchema
    dynamics: Dynamics
    correction: Correction | None = None
    error_bars: ErrorBars | None = None

    def around(self, core: Predictor) -> Predictor:
        """The whole soft sensor."""
        read = [field.name for field in core.program.fields]
        refitted = self.dynamics.leading if self.correction and self.correction.refit else []
        program = self.variables.then(*self._terms({*read, *refitted}))
        program = program.then(*self._status(program.reduced_to(read), core.metric))
        shown = [name for name in core.outputs if name not in (STATUS, uncorrected(core.metric))]
        is_timed = call("not", call("isMissing", Reference(TICK_TIME)))
        program = program.then(*(Define(name, call("if", is_timed, Reference(in_core(name)))) for name in shown))
        needed = program.reduced_to([*read, *shown, STATUS]).fields
        if self.correction:
            sampled = replace(
                program.fields[0], name=self.schema.sampled_field, column=self.schema.sampled_field, missing=()
            )
            program = Program((*program.fields, sampled), (*program.steps, *self._lab(core.metric, self.correction)))
        program = program.reduced_to([*read, *shown, STATUS])
        fields = tuple(field if field in needed else replace(field, optional=True) for field in program.fields)
        return self.schema.stored_in(with_history(core, Program(fields, program.steps)))

    def _terms(self, read: set[str]) -> Iterator[Step]:
        for signal, sensor in self.dynamics.sensors.items():
            own = {name: tap for name, (of, tap) in self.dynamics.terms.items() if of == signal and name in read}
            if own:
                lag = Lag(tuple(own.values()), sensor.patience)
                yield sensor.reading
                yield Stateful((*own, f"{signal}.span", f"{signal}.still"), lag, (sensor.reading.name, ADVANCE))

    def _status(self, needed: Program, metric: Metric) -> Iterator[Define]:
        """Its notes take the place of the core's, unless the core declines the row for a reason of its own."""
        notes = [call("if", call("isMissing", Reference(TICK_TIME)), "The time is empty. ", "")]
        is_lost, is_short = [notes[0].arguments[0]], list[Expression]()
        for step in needed.steps:
            if isinstance(step, Stateful) and isinstance(step.operator, Lag):
                span, signal = Reference(step.gives[-2]), step.gives[-2].removesuffix(".span")
                sensor = self.dynamics.sensors.get(signal)
                reach = (self.dynamics.responses[signal].tap if sensor else step.operator.taps[0]).reach
                is_short.append(call("if", call("isMissing", span), 0, call("if", call("lessThan", span, reach), 1, 0)))
                is_lost += [call("isMissing", span)] * bool(sensor)
                notes += [self._note(sensor, step.gives)] if sensor else []
        notes += [call("if", call("greaterThan", join_terms("max", is_short), 0), TOO_SHORT, "")] if is_short else []
        yield (text := Define("log.notes", join_terms("concat", list(notes))))
        is_predicted = call("not", call("isMissing", Reference(in_core(metric.predicted))))
        speaks = call("and", call("notEqual", Reference(text.name), ""), call("or", is_predicted, *is_lost))
        yield Define(STATUS, call("if", speaks, call("trimBlanks", Reference(text.name)), Reference(in_core(STATUS))))

    def _note(self, sensor: Sensor, terms: tuple[str, ...]) -> Call:
        """A reading outside the range is named when it is taken, and again while it acts."""
        name, period, still = sensor.name, self.dynamics.log.period, Reference(f"{sensor.name}.still")
        frozen = f"{name} has not changed for over {duration(sensor.frozen_after * period)}; its sensor may be frozen. "
        lost = f"{name} has had no sound reading for over {duration(sensor.patience * period)}. "
        note: Expression = call("if", call("greaterThan", still, sensor.frozen_after), frozen, "")
        if (main := self.dynamics.name_of(self.dynamics.main_terms[name])) in terms:
            note = course_note(sensor, main, note)
        reading = call("if", call("isMissing", Reference(name)), sensor.low, Reference(name))
        return call(
            "if", call("isMissing", still), lost, outside_note(reading, name, sensor.low, sensor.high, otherwise=note)
        )

    def _lab(self, metric: Metric, correction: Correction) -> Iterator[Step]:
        sampled = Reference(self.schema.sampled_field)
        later = call(
            "/", call("-", call("*", sampled, self.schema.time_unit), Reference(TICK_TIME)), self.dynamics.log.period
        )
        yield Define(
            _AGO, call("if", call("isMissing", sampled), 0, call("-", 0, call("floor", call("+", later, 0.5))))
        )

        estimate, reported = in_core(uncorrected(metric)), (metric.name, _AGO, ADVANCE)
        yield from correction.steps([estimate, *reported], [estimate, *self.dynamics.leading])
        yield Define(correction_field(metric).name, Reference(CORRECTION))
        if bars := self.error_bars:
            sums = tuple(f"lab.errors.{place}" for place in range(bars.residuals.width))
            yield Stateful(sums, bars.residuals, (in_core(metric.predicted), *reported, ONE))
            yield Define(error_bar_field(metric).name, bars.expression(AGE, sums))
