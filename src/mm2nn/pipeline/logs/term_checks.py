"""Has a soft sensor's core check all of its terms, since another program works them out for the stateless exports."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from mm2nn.ir.expressions import Expression, Reference, call, join_terms
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import Define, Estimate, Program, Step
from mm2nn.learning.dynamics.course import Sensor
from mm2nn.learning.dynamics.dynamics import Dynamics
from mm2nn.pipeline.assembly import ACCEPTED
from mm2nn.pipeline.status import NOTES, outside_note

SLACK = 1e-4  # of the span of a term's limits, for a filter that runs in single precision


def course_note(sensor: Sensor, main: str, otherwise: Expression | str = "") -> Expression:
    """The note on a signal whose main term lies outside the training range."""
    label = f"the recent course of {sensor.name}"
    return outside_note(Reference(main), label, sensor.low, sensor.high, otherwise=otherwise)


def with_term_checks(core: Predictor, dynamics: Dynamics, inputs: Collection[str]) -> Predictor:
    """An empty term declines the row, and one beyond its limits is flagged. `inputs` have checks of their own."""
    program = core.program
    read = {name for step in program.steps if isinstance(step, Estimate) for name in step.needs}
    checked = {field.name for field in program.reduced_to(inputs).fields}
    filled, first, notes, demands = dict[str, str](), list[Step](), list[Expression](), list[Expression]()
    for signal, sensor in dynamics.sensors.items():
        terms = [name for name, (of, _) in dynamics.terms.items() if of == signal and name in read]
        for name in terms:  # JPMML raises where an estimator meets a gap
            filled[name], term = f"{name}.filled", Reference(name)
            first.append(Define(filled[name], call("if", call("isMissing", term), sensor.low, term)))
        if others := [name for name in terms if name not in checked]:
            lacking = Define(f"{signal}.lacks", join_terms("or", [call("isMissing", Reference(one)) for one in others]))
            main = dynamics.name_of(dynamics.main_terms[signal])
            course = course_note(sensor, filled[main]) if main in others else ""
            stray = _stray_note(sensor, [Reference(filled[name]) for name in others], course)
            first.append(lacking)
            notes.append(call("if", Reference(lacking.name), f"a term of {signal} is empty. ", stray))
            demands.append(call("not", Reference(lacking.name)))

    def guarded(step: Step) -> Step:
        if isinstance(step, Estimate):
            return replace(step, needs=tuple(filled.get(name, name) for name in step.needs))
        if isinstance(step, Define) and step.name in (ACCEPTED, NOTES):
            function, added = ("and", demands) if step.name == ACCEPTED else ("concat", notes)
            return Define(step.name, join_terms(function, [step.expression, *added]))
        return step

    return replace(core, program=Program(program.fields, (*first, *map(guarded, program.steps))))


def _stray_note(sensor: Sensor, terms: Sequence[Expression], otherwise: Expression | str) -> Expression:
    low, high = sensor.limits
    slack = SLACK * (high - low or abs(high))
    below = call("lessThan", join_terms("min", [*terms]), low - slack)
    above = call("greaterThan", join_terms("max", [*terms]), high + slack)
    note = f"a term of {sensor.name} is outside its limits {low:g} .. {high:g}. "
    return call("if", call("or", below, above), note, otherwise)
