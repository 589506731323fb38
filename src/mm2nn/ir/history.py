"""A predictor with a history is a stateless core, and a program around it that works out the core's history terms.

PMML, ONNX and workbooks hold only the core. In the history's program, the core's outputs are named by `in_core`.
"""

from dataclasses import replace

from mm2nn.common.serialization import dumps, loads
from mm2nn.ir.expressions import Call, Constant, Expression, Reference
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import Define, Field, Program, Stateful, Step, rename_step
from mm2nn.ir.stateful import MOST_TICKS, NEVER, Lag, Residuals, Tap, Ticks

MOST_STATE = 50 * MOST_TICKS  # numbers


def in_core(name: str) -> str:
    """The name under which the history's program reads one of the core's steps."""
    return f"core/{name}"


def with_history(core: Predictor, history: Program) -> Predictor:
    """The whole predictor. The history gives each of the core's fields, and those of its outputs that are shown."""
    own = {name for step in core.program.steps for name in step.gives}
    steps = [rename_step(step, lambda name: in_core(name) if name in own else name) for step in core.program.steps]
    outputs = tuple(name for name in core.outputs if name in history.names())
    program = Program(history.fields, (*history.steps, *steps)).in_order()
    return Predictor(core.metric, program, outputs, core.reading, (replace(core, reading={}), history))


def dump_history(history: Program) -> str:
    """As JSON."""
    return dumps(history).decode()


def load_history(core: Predictor, text: str) -> Predictor:
    """The core with the history that `dump_history` wrote. Raises ValueError if the two are no sound program."""
    try:
        kinds = Program, Field, Define, Stateful, Call, Constant, Reference, Ticks, Lag, Tap, Residuals
        whole = with_history(core, loads(text.encode(), kinds))
        check_state(whole.program)
        if not whole.program.types().keys() >= {*whole.outputs, core.metric.predicted, core.outputs[-1]}:
            raise ValueError("an output is absent")
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(str(error)) from error
    return whole


def check_state(program: Program) -> None:
    """Raises ValueError unless its operators have one clock, and a state of a bearable size."""
    operators = [step.operator for step in program.steps if isinstance(step, Stateful)]
    if operators and sum(isinstance(operator, Ticks) for operator in operators) != 1:
        raise ValueError("a history has one clock")
    total = 0
    for operator in operators:
        if (total := total + len(operator.initial())) > MOST_STATE:
            raise ValueError(f"the history holds over {MOST_STATE:,} numbers")


def steady_state(predictor: Predictor) -> Predictor:
    """What it predicts once its inputs have stood still for long, with no measured value to correct it.

    A variable that is worked out from the time becomes a field.
    """
    program, steps = predictor.program, list[Step]()
    clock = next(step for step in program.steps if isinstance(step, Stateful) and isinstance(step.operator, Ticks))
    times, timed = set(program.reduced_to(clock.needs).names()), list[Field]()
    for step in program.steps:
        if isinstance(step, Stateful):
            steps += map(Define, step.gives, _settled(step))
        elif times.intersection(step.needs) and step.gives[0].isidentifier():
            timed.append(
                Field(
                    step.gives[0], step.gives[0], "category" if program.types()[step.gives[0]] == "text" else "number"
                )
            )
        else:
            times.update(step.gives if times.intersection(step.needs) else ())
            steps.append(step)
    settled = Program((*program.fields, *timed), tuple(steps)).reduced_to(predictor.outputs)
    return replace(predictor, program=settled, reading={}, parts=None)


def _settled(step: Stateful) -> list[Expression]:
    match step.operator:
        case Lag(taps):
            return [*[Reference(step.needs[0])] * len(taps), Constant(NEVER), Constant(0.0)]
        case Residuals():
            return [Constant(NEVER), *[Constant(0.0)] * (len(step.gives) - 1)]
    return [Constant(1.0), Constant(0.0)]
