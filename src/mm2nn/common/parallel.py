"""Runs independent calls on this machine's cores, or on a Dask cluster."""

import os
import signal
import sys
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from multiprocessing import resource_tracker
from threading import Event, Lock, Thread
from time import process_time, sleep
from typing import Any, TypeAlias

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.externals.loky import ProcessPoolExecutor
from joblib.parallel import LokyBackend, get_active_backend
from threadpoolctl import ThreadpoolController

from mm2nn.common.errors import InputError, require_extra

CONNECTING, WATCHING, IDLE = 10, 0.5, 300  # seconds
STARTING = 2.0  # CPU seconds that a worker spends on its imports
WORTH_A_START = 3  # times that, in work that is still to do
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Call: TypeAlias = tuple[Any, ...]  # a function and its arguments


def parallel_map(calls: Sequence[Call], *, locally: bool = False, may_be_quick: bool = False) -> Iterator[Any]:
    """Results come in the order of the calls, and are the same wherever they ran.

    Calls that `may_be_quick` begin in this process, and workers join in only once they prove to be worth their start.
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
    """This thread works through the calls. If they prove slow, a thread for each other core lends some to a worker."""
    waiting, begun = deque(range(len(calls))), dict[int, Future[Any]]()
    taking, ended, start = Lock(), Event(), process_time()
    others = min(workers(), len(calls)) - 1

    def is_worth_workers() -> bool:
        spent, left = process_time() - start, len(waiting)
        return spent >= STARTING and spent * left >= WORTH_A_START * STARTING * (len(calls) - left)

    def lend() -> None:
        while not ended.wait(WATCHING / 5) and not is_worth_workers():
            pass
        while True:
            with taking, _terminal_held_off() if waiting else nullcontext():
                if not waiting:
                    return
                lent = begun[waiting[0]] = _pool(others).submit(_beside_others, *calls[waiting[0]])
                waiting.popleft()
            wait([lent])

    def take() -> int | None:
        with taking:
            return waiting.popleft() if waiting else None

    with ThreadPoolExecutor(others) as threads:
        for _ in range(others):
            threads.submit(lend)
        try:
            for place in range(len(calls)):
                while not (place in begun and begun[place].done()) and (own := take()) is not None:
                    begun[own] = Future()
                    begun[own].set_result(_beside_others(*calls[own]))
                yield begun.pop(place).result()
        except BaseException:
            with taking:
                waiting.clear()
            if _pool.cache_info().currsize:
                _pool(others).shutdown(kill_workers=True)
                _pool.cache_clear()
            raise
        finally:
            ended.set()


@lru_cache(1)
def _pool(count: int) -> Any:
    """It is kept for the next model. joblib's own can't be had with a single worker."""
    return ProcessPoolExecutor(count, timeout=IDLE, initializer=_follow, initargs=(os.getpid(),), env=ONE_THREAD)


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


def _beside_others(function: Any, *arguments: Any) -> Any:
    """What it runs side by side in its turn gets threads, as under joblib, and no workers of its own."""
    with parallel_config("threading"):
        return _on_one_thread(function, *arguments)
