"""Runs independent calls on this machine's cores, or on a Dask cluster."""

import os
import signal
import sys
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from multiprocessing import resource_tracker
from threading import Event, Lock, Thread
from time import process_time, sleep
from typing import Any, TypeAlias

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import LokyBackend, get_active_backend
from threadpoolctl import ThreadpoolController

from mm2nn.common.errors import InputError, require_extra

CONNECTING, WATCHING = 10, 0.5  # seconds
STARTING = 3.0  # CPU seconds that a worker spends on its imports

Call: TypeAlias = tuple[Any, ...]  # a function and its arguments


def parallel_map(calls: Sequence[Call], *, locally: bool = False, may_be_quick: bool = False) -> Iterator[Any]:
    """Results come in the order of the calls, and are the same wherever they ran.

    Calls that `may_be_quick` begin in this process, and get workers only once they prove to be worth their start.
    """
    if locally or len(calls) < 2:
        return (_on_one_thread(*call) for call in calls)
    if may_be_quick and workers() > 1 and isinstance(get_active_backend()[0], LokyBackend):
        return _gathered(_here_at_first(calls))
    return _gathered(_on_workers(calls))


def one_thread() -> AbstractContextManager[Any]:
    """Within the block, sums run in one order, so a seed gives the same numbers whatever the cores."""
    limited: AbstractContextManager[Any] = _thread_pools(len(sys.modules)).limit(limits=1)
    return limited


def workers() -> int:
    """How many calls can run at once."""
    return int(effective_n_jobs(-1))


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within the block, `parallel_map` runs on the Dask scheduler at this address, if one is given."""
    if address is None:
        yield
        return
    require_extra("dask", "--scheduler", "distributed")
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECTING)  # type: ignore[no-untyped-call]
        client.wait_for_workers(1, CONNECTING)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler with a worker answers at {address}: {error}") from None
    with client, parallel_config("dask", client=client):
        yield


def _on_workers(calls: Sequence[Call]) -> Generator[Any, None, None]:
    jobs = (delayed(_on_one_thread)(*call) for call in calls)
    count = max(min(workers(), len(calls)), 1)
    parallel = Parallel(count, return_as="generator", batch_size=1, initializer=_follow, initargs=(os.getpid(),))
    with _terminal_held_off():
        results: Generator[Any, None, None] = parallel(jobs)
    return results


def _here_at_first(calls: Sequence[Call]) -> Iterator[Any]:
    """While this thread works through the calls, another may hand those that are still waiting to workers."""
    waiting, taking, ended, start = deque(calls), Lock(), Event(), process_time()

    def hand_over() -> Generator[Any, None, None] | None:
        while not ended.wait(WATCHING / 5):
            with taking:
                spent, left = process_time() - start, len(waiting)
                if left > 1 and spent >= STARTING and spent * left >= 2 * STARTING * (len(calls) - left):
                    return _on_workers([waiting.popleft() for _ in range(left)])
        return None

    def take() -> Call | None:
        with taking:
            return waiting.popleft() if waiting else None

    with ThreadPoolExecutor(1) as thread:
        handed = thread.submit(hand_over)
        try:
            while call := take():
                yield _on_one_thread(*call)
        except BaseException as error:
            ended.set()
            if results := handed.result():
                results.throw(error)  # which stops the workers
            raise
        ended.set()
    yield from handed.result() or ()


def _gathered(results: Iterator[Any]) -> Iterator[Any]:
    try:
        yield from results
    except BrokenExecutor:
        raise InputError("a worker process was killed, most likely because the memory ran out") from None


@contextmanager
def _terminal_held_off() -> Iterator[None]:
    """Processes that start in here never hear Ctrl-C or a hang-up, which would find them amid their imports."""
    if sys.platform == "win32":
        yield
        return
    held = {signal.SIGINT, signal.SIGHUP}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, held)
    try:
        resource_tracker.ensure_running()  # whose first start unblocks SIGINT
        signal.pthread_sigmask(signal.SIG_BLOCK, held)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _follow(parent: int) -> None:
    """A worker does not outlive a parent that was killed outright."""

    def watch() -> None:
        if sys.platform == "win32":  # where a process keeps the id of a dead parent
            import _winapi

            _winapi.WaitForSingleObject(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent), _winapi.INFINITE)
        else:
            while os.getppid() == parent:
                sleep(WATCHING)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows, Ctrl-C reaches every process of the console
    Thread(target=watch, daemon=True).start()


@lru_cache(1)
def _thread_pools(_modules: int) -> ThreadpoolController:
    """The search for them is slow, and only an import can bring another."""
    return ThreadpoolController()


def _on_one_thread(function: Any, *arguments: Any) -> Any:
    with one_thread():
        return function(*arguments)
