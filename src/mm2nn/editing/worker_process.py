"""A worker's process. An order comes in on a line; a line goes out for each result, and then one with the faults."""

import json
import os
import signal
from collections.abc import Iterator
from contextlib import chdir, suppress
from dataclasses import astuple, dataclass, replace
from queue import SimpleQueue
from threading import Thread
from typing import BinaryIO

from mm2nn.common.errors import Fault, InputError


@dataclass(frozen=True)
class Order:
    """A model for the worker to check or build."""

    folder: str  # where the other paths start, in messages too
    model: str
    data: str | None = None
    text: str = ""
    output: str | None = None  # with none, the model is only checked


def own_input() -> BinaryIO:
    """From here on, libraries and child processes find standard input empty.

    On Windows, loading numpy or starting Python hangs for as long as another thread waits on the same pipe.
    """
    given = os.fdopen(os.dup(0), "rb")
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    return given


def own_output() -> BinaryIO:
    """From here on, whatever else is printed, by a library in C too, goes to standard error."""
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return output


def _results(order: Order) -> Iterator[str]:
    """The editor also reads this file, and need not wait for these imports."""
    from mm2nn.building.command import builds, check
    from mm2nn.results.tracking import URI

    with chdir(order.folder):
        if order.output is None:
            yield from check(order.model, order.data, text=order.text)
        else:
            os.environ.pop(URI, None)  # a trial is not logged
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it ends its own workers
            for built in builds(order.model, order.output, order.data, seed=0, text=order.text):
                yield built.folder.name


def _news(order: Order) -> Iterator[object]:
    try:
        yield from _results(order)
        yield []
    except InputError as error:
        yield [astuple(_in_model(fault, order.model)) for fault in error.faults]
    except OSError as error:
        yield [astuple(Fault(str(error)))]


def _in_model(fault: Fault, model: str) -> Fault:
    """A line of a data file is no place in the model."""
    if (at := fault.position) and at.file != model:
        return replace(fault, message=f"{at.file}:{at.line}: {fault.message}", position=None)
    return fault


def _listen(editor: BinaryIO, orders: SimpleQueue[Order]) -> None:
    """Ends the process with the editor, even in the midst of a job."""
    for line in editor:
        with suppress(ValueError):  # a line that was cut short
            orders.put(Order(*json.loads(line)))
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    orders = SimpleQueue[Order]()
    Thread(target=_listen, args=(own_input(), orders), daemon=True).start()
    with suppress(KeyboardInterrupt, BrokenPipeError), own_output() as editor:
        while True:
            for news in _news(orders.get()):
                editor.write(json.dumps(news).encode() + b"\n")
                editor.flush()
