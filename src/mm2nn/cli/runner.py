"""Runs a command, and ends it with one line whatever stops it: a fault, a signal, or a full disk or memory."""

import gc
import os
import signal
import sys
import warnings
from contextlib import suppress
from errno import EINVAL
from time import monotonic

import typer

from mm2nn.cli.progress import showing_progress
from mm2nn.common.errors import InputError
from mm2nn.common.files import DISK_FULL, ON_WINDOWS

STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
TIDYING_SECONDS = 1.0


class _Stop:
    """Makes each signal a KeyboardInterrupt, so that staged files and workers are cleared away."""

    number = 0
    _until = 0.0

    def __call__(self, number: int, _: object) -> None:
        if monotonic() >= self._until:  # `timeout` and impatient fingers send two
            self.number, self._until = number, monotonic() + TIDYING_SECONDS
            raise KeyboardInterrupt


def run(app: typer.Typer) -> None:
    """Runs the command that was typed, with progress on standard error and no traceback for a fault or a signal."""
    gc.set_threshold(100_000)  # imports make many objects and next to no garbage
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    warnings.filterwarnings("ignore", r"\d+ tasks ", module="joblib")  # that a stop cancelled them
    stop = _Stop()
    heeded = [number for number in STOPPING if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    for number in heeded:
        signal.signal(number, stop)
    try:
        with showing_progress():
            _run(app)
    except BaseException as ending:  # a library may have made another error of the interrupt
        if not stop.number or (isinstance(ending, SystemExit) and not ending.code):
            raise
        with suppress(OSError):  # the terminal is gone
            print("Stopped; what was not finished was not saved.", file=sys.stderr)
        sys.exit(128 + stop.number)
    finally:
        for number in heeded:
            signal.signal(number, signal.SIG_DFL)
        gc.freeze()  # or Python searches them all for garbage as it ends


def _run(app: typer.Typer) -> None:
    try:
        try:
            app(prog_name="mm2nn", windows_expand_args=False)  # or "runs/*.csv" is expanded despite its quotes
        finally:
            _flush()
    except InputError as error:
        sys.exit(str(error))
    except MemoryError:
        sys.exit("There is not enough memory for this; use fewer rows or columns, or a larger machine.")
    except BrokenPipeError:  # the reader has had enough, as `head` has
        sys.exit(1)
    except OSError as error:
        if ON_WINDOWS and error.errno == EINVAL and not error.filename:  # its word for a broken pipe
            sys.exit(1)
        cause = error.strerror or str(error)
        if error.errno in DISK_FULL and not error.filename:  # each file that we write has its name by now
            cause = f"the output can't be written: {cause}"
        sys.exit(f"{os.fsdecode(error.filename)}: {cause}" if error.filename else cause)


def _flush() -> None:
    """Or a fault would show only as Python ends, and in its words."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
