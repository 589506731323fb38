"""The stateful operators a row at a time, in so little of Python that each export can print them in its own language.

A kernel takes its constants `k`, its inputs `x` and its state `s`, which starts as zeros and begins with its outputs.
Every variable is a number, and 1e30 stands for a missing value. `ir/stateful.py` defines what they must compute.
"""

import ast
import inspect
import math
from collections.abc import Callable, Sequence
from functools import cache

from mm2nn.ir.stateful import Lag, Operator, Residuals, Tap, Ticks, decay

MISSING, LARGEST = 1e30, 1e29

Vector = list[float]


def ticks(k: Vector, x: Vector, s: Vector) -> None:
    """k: the period. s: the advance, the tick's time, whether it has started, the first time and the tick."""
    tick = math.floor((x[0] - s[3]) / k[0] + 0.5)
    s[0] = tick - s[4]
    if s[2] < 1 or s[0] < 0 or x[0] > 1e29:
        s[0] = 1e9
        s[2] = 1
        s[3] = x[0]
        tick = 0
    s[4] = tick
    s[1] = s[3] + tick * k[0]


def lag(k: Vector, x: Vector, s: Vector) -> None:
    """k: the patience, the delay line's length and the taps; then each tap's delay, window, decay and time constant.

    s: the outputs; the ticks with no reading, whether there is a history, the first reading and the line's head; each
    filter a tick ago; the line.
    """
    span = k[2]
    idle = span + 2
    head = span + 5
    line = 2 * span + 6
    steps = x[1]
    s[int(idle)] = s[int(idle)] + steps
    if s[int(idle + 1)] < 1 or s[int(idle)] > k[0]:
        steps = -1
        tap = 0.0
        while tap < k[2] + 2:
            s[int(tap)] = 1e30
            s[int(head + 1 + min(tap, k[2]))] = x[0]
            tap = tap + 1
        s[int(idle + 1)] = 0
        if x[0] < 1e29:
            steps = 0
            s[int(span)] = 0
            s[int(span + 1)] = 0
            s[int(idle + 1)] = 1
            s[int(idle + 2)] = x[0]
            s[int(head)] = 0
    while steps >= 0:
        if steps < 1 and x[0] < 1e29:
            if x[0] != s[int(line + s[int(head)])]:
                s[int(span + 1)] = 0
            s[int(line + s[int(head)])] = x[0]
            s[int(idle)] = 0
        tap = 0.0
        while tap < k[2]:
            back = k[int(4 * tap + 3)]
            total = 0.0
            while back < k[int(4 * tap + 3)] + k[int(4 * tap + 4)]:
                place = s[int(head)] - back
                if place < 0:
                    place = place + k[1]
                if back > s[int(span)]:
                    total = total + s[int(idle + 2)]
                else:
                    total = total + s[int(line + place)]
                back = back + 1
            kept = k[int(4 * tap + 5)]
            s[int(tap)] = kept * s[int(head + 1 + tap)] + (1 - kept) * total / k[int(4 * tap + 4)]
            if steps > 0:
                s[int(head + 1 + tap)] = s[int(tap)]
            tap = tap + 1
        if steps > 0:
            held = s[int(line + s[int(head)])]
            s[int(head)] = s[int(head)] + 1
            if s[int(head)] >= k[1]:
                s[int(head)] = 0
            s[int(line + s[int(head)])] = held
            s[int(span)] = s[int(span)] + 1
            s[int(span + 1)] = s[int(span + 1)] + 1
        steps = steps - 1


def residuals(k: Vector, x: Vector, s: Vector) -> None:
    """k: the delay, horizon, patience, limit, whether absolute, and the sums; then each one's decay and time constant.

    s: the outputs; the ticks so far and the lines' head; the lines of predictions, measured values and factors.
    """
    seen = 2 * k[5] + 1
    head = seen + 1
    line = seen + 2
    steps = min(x[3], k[1])
    skipped = x[3] - steps
    if s[int(seen)] < 1:
        steps = 0
        skipped = 0
        s[0] = 1e9
        s[int(seen)] = 1
        s[int(line + k[1])] = -1e30
    while steps >= 0:
        ago = k[0]
        elapsed = 1.0
        if steps > 0:
            held = s[int(line + s[int(head)])]
            factor = s[int(line + 2 * k[1] + s[int(head)])]
            if x[3] > k[2]:
                held = 1e30
            s[int(seen)] = s[int(seen)] + 1
            s[int(head)] = s[int(head)] + 1
            if s[int(head)] >= k[1]:
                s[int(head)] = 0
            s[int(line + s[int(head)])] = held
            s[int(line + k[1] + s[int(head)])] = -1e30
        else:
            s[int(line + s[int(head)])] = x[0]
            factor = x[4]
            ago = x[2]
            elapsed = skipped
        s[int(line + 2 * k[1] + s[int(head)])] = factor
        now = 1e30
        before = 1e30
        if ago >= 0 and ago < min(k[1], s[int(seen)]) and (steps > 0 or x[1] < 1e29):
            place = line + s[int(head)] - ago
            if place < line:
                place = place + k[1]
            if steps < 1:
                before = s[int(place + k[1])] - s[int(place)]
                s[int(place + k[1])] = x[1]
            now = s[int(place + k[1])] - s[int(place)]
            factor = s[int(place + 2 * k[1])]
        if k[4] > 0:
            now = abs(now)
            before = abs(before)
        s[0] = s[0] + elapsed
        change = 0.0
        count = 0.0
        if ago >= k[0] and abs(now) <= k[3]:
            change = now
            count = 1
            s[0] = min(s[0], ago)
        if ago >= k[0] and abs(before) <= k[3]:
            change = change - before
            count = count - 1
        term = 0.0
        while term < k[5]:
            kept = math.pow(k[int(2 * term + 6)], elapsed)
            weight = math.pow(k[int(2 * term + 6)], abs(ago - k[0]))
            s[int(1 + term)] = kept * s[int(1 + term)] + weight * factor * change
            s[int(1 + k[5] + term)] = kept * s[int(1 + k[5] + term)] + weight * factor * count
            term = term + 1
        steps = steps - 1


KERNELS: dict[str, Callable[[Vector, Vector, Vector], None]] = {"ticks": ticks, "lag": lag, "residuals": residuals}


def kernel_of(operator: Operator) -> tuple[str, Vector, int]:
    """The name of its kernel, that kernel's constants, and the size of its state."""
    match operator:
        case Ticks(period):
            return "ticks", [period], 5
        case Lag(taps, patience):
            each = (one for tap in taps for one in (tap.delay, tap.window, decay(tap.time_constant), tap.time_constant))
            return (
                "lag",
                list(map(float, [patience, operator.length, len(taps), *each])),
                2 * len(taps) + 6 + operator.length,
            )
        case Residuals(constants, delay, horizon, patience, limit, absolute):
            head = delay, horizon, patience, limit, absolute, len(constants)
            each = (one for constant in constants for one in (decay(constant), constant))
            return "residuals", list(map(float, [*head, *each])), operator.width + 2 + 3 * horizon


def operator_of(name: str, k: Sequence[float]) -> Operator:
    """The inverse of `kernel_of`. Raises ValueError or IndexError for constants that no operator has."""
    if name == "ticks":
        return Ticks(k[0])
    if name == "lag":
        return Lag(tuple(Tap(int(k[at]), k[at + 3], int(k[at + 1])) for at in range(3, len(k), 4)), int(k[0]))
    return Residuals(tuple(k[7::2]), int(k[0]), int(k[1]), int(k[2]), k[3], bool(k[4]))


@cache
def parse_kernel(name: str) -> tuple[list[ast.stmt], list[str]]:
    """A kernel's statements, and the names of its variables."""
    (function,) = ast.parse(inspect.getsource(KERNELS[name])).body
    assert isinstance(function, ast.FunctionDef)
    names = (node.id for node in ast.walk(function) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    return function.body[1:], list(dict.fromkeys(names))


def called(node: ast.Call) -> str:
    """The function's name, without its module."""
    return ast.unparse(node.func).removeprefix("math.")


SIGNS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.And: "&&", ast.Or: "||"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.NotEq: "!="},
}


def operation(node: ast.expr) -> tuple[str, list[ast.expr]] | None:
    """An operator's sign as C writes it, and its operands."""
    match node:
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
            return SIGNS[type(sign)], [left, right]
        case ast.BoolOp(logical, operands):
            return SIGNS[type(logical)], operands
    return None
