"""CPU time of every analysis through each interface, at the usual size and ten times it, beside a peer. For Linux.

A command's peer is a new Python that imports pandas and scikit-learn and reads the same files; or with --against, the
same command of another version. Within a process it is onnxruntime on our own export, or else pandas reading the file.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from select import select
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import httpx
import onnxruntime
import pandas as pd
from threadpoolctl import threadpool_limits
from workloads import USUAL, WORKLOADS

import mm2nn

MM2NN = [str(Path(sys.executable).with_name("mm2nn"))]
IMPORTS = "import pandas, sklearn.neural_network"
STEPS = ("check", "build", "build-python", "score", "score-python", "score-service", "monitor")
HEADINGS = ("Analysis", "Step", "CPU s", "At 10×", "Growth", "Peer", "÷ peer", "At 10×", "Silence, s", "GB")


@dataclass(frozen=True)
class Cost:
    """Only a command has a silence and a memory of its own."""

    cpu: float
    clock: float = 0
    silence: float = 0
    gigabytes: float = 0


def memory(process: int) -> int:
    """Bytes of a process and all below it, with shared pages counted once."""
    with suppress(OSError, StopIteration):
        lines = Path(f"/proc/{process}/smaps_rollup").read_text().splitlines()
        own = next(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))
        children = " ".join(path.read_text() for path in Path(f"/proc/{process}/task").glob("*/children"))
        return own + sum(memory(int(child)) for child in children.split())
    return 0


def run(command: list[str], folder: Path, source: Path | None = None) -> Cost:
    """Its output goes to a pipe. `source` is the folder that mm2nn is imported from."""
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    start = heard = looked = perf_counter()
    before, silence, peak, last = sum(os.times()[2:4]), 0.0, 0, b""
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as it:
        assert it.stdout
        while True:
            if select([it.stdout], [], [], 0.5)[0]:
                silence, heard = max(silence, perf_counter() - heard), perf_counter()
                if not (said := os.read(it.stdout.fileno(), 1 << 20)):
                    break
                last = said
            if perf_counter() - looked > 0.5:
                peak, looked = max(peak, memory(it.pid)), perf_counter()
    if it.returncode not in (0, 3):  # 3 says that some rows were declined
        sys.exit(f"{command} failed: {last[-1000:].decode(errors='replace')}")
    return Cost(sum(os.times()[2:4]) - before, perf_counter() - start, silence, peak / 1e9)


def timed(job: Callable[[], object], clock: Callable[[], float] = process_time) -> Cost:
    """The least of up to three rounds, since the first has the imports."""
    rounds: list[float] = []
    while len(rounds) < 3 and sum(rounds[1:]) < 0.3 and sum(rounds) < 3:
        start = clock()
        job()
        rounds.append(clock() - start)
    return Cost(min(rounds))


@contextmanager
def serving(folder: Path) -> Iterator[tuple[str, Callable[[], float]]]:
    """The service's address, and the clock of its CPU time."""
    with subprocess.Popen([*MM2NN, "serve", folder, "--port", "0"], stderr=subprocess.PIPE, text=True) as service:

        def clock() -> float:
            ticks = Path(f"/proc/{service.pid}/stat").read_text().rpartition(")")[2].split()[11:15]
            return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

        try:
            yield next(line for line in service.stderr or () if line.startswith("Serving")).split()[-1], clock
        finally:
            service.terminate()


class Trial:
    """One analysis. New data of both sizes is scored by the result of the usual size."""

    def __init__(self, name: str, home: Path, against: Path | None, ending: ExitStack) -> None:
        self.name, self.home, self.against, self.ending = name, home, against, ending
        self.has_rows = name in ("predict", "soft_sensor", "large_table")

    def folder(self, times: int) -> Path:
        if not (folder := self.home / str(times)).exists():
            folder.mkdir(parents=True)
            WORKLOADS[self.name](folder, times)
        return folder

    def result(self, output: str = "out") -> Path:
        if not (folder := self.folder(1) / output).exists():
            run([*MM2NN, "build", "model.mfg", "-o", output], folder.parent, None if output == "out" else self.against)
        return min(folder.glob("[!.]*/"))

    @cached_property
    def service(self) -> tuple[str, Callable[[], float]]:
        return self.ending.enter_context(serving(self.result().parent))

    def measure(self, step: str, times: int) -> tuple[Cost, str, Cost]:
        """Ours, and the peer's name and cost."""
        folder = self.folder(times)
        new, old = folder / "new.csv", tuple(path for path in folder.rglob("*.csv") if is_training(path, folder))
        if step == "build-python":
            return timed(partial(mm2nn.build, folder / "model.mfg", folder / "out-python")), "pandas", reading(old)
        if step == "score-python" and self.name in ("predict", "large_table"):
            model, frame = mm2nn.load(self.result()), pd.read_csv(new)
            return timed(partial(model.predict, frame)), "onnxruntime", onnx(self.result(), model, frame)
        if step == "score-python":
            return timed(partial(mm2nn.score, self.result(), new)), "pandas", reading((new,))
        if step == "score-service":
            address, clock = self.service
            url = f"{address}/{'models' if self.has_rows else 'results'}/{self.result().name}/scores?file=new.csv"
            post = partial(httpx.post, url, content=new.read_bytes(), timeout=600, trust_env=False)
            return timed(lambda: post().raise_for_status(), clock), "pandas", reading((new,))

        def command(output: str) -> list[str]:
            if step in ("score", "monitor"):
                return [*MM2NN, step, str(self.result(output)), "new.csv", *["-o", os.devnull] * (step == "score")]
            return [*MM2NN, step, "model.mfg", *["-o", output] * (step == "build")]

        ours = run(command("out"), folder)
        if self.against:
            return ours, "the other version", run(command("out-other"), folder, self.against)
        return ours, "a new Python", Cost(starting().cpu + reading(old if step in ("check", "build") else (new,)).cpu)


def is_training(path: Path, folder: Path) -> bool:
    return not path.relative_to(folder).parts[0].startswith(("out", "new", "truth"))


@cache
def starting() -> Cost:
    return min((run([sys.executable, "-c", IMPORTS], Path.cwd()) for _ in range(2)), key=lambda cost: cost.cpu)


@cache
def reading(paths: tuple[Path, ...]) -> Cost:
    return timed(lambda: [pd.read_csv(path) for path in paths])


def onnx(result: Path, model: mm2nn.Model, frame: pd.DataFrame) -> Cost:
    """On one thread, with its inputs as arrays that are ready."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(mm2nn.export(result, "onnx", result.parent.parent / "model.onnx"), options)
    columns = {field.name: frame[field.column] for field in model.predictor.program.fields}
    inputs = {
        one.name: columns[one.name].to_numpy(object if "string" in one.type else float) for one in session.get_inputs()
    }
    return timed(partial(session.run, None, inputs))


def cells(trial: Trial, step: str, sizes: tuple[int, ...]) -> list[str]:
    ours, names, peers = zip(*(trial.measure(step, times) for times in sizes), strict=True)
    absent, silence = [""] * (2 - len(sizes)), max(one.silence for one in ours)
    return [
        *(f"{one.cpu:.3g}" for one in ours),
        *absent,
        "" if absent else f"{ours[1].cpu / ours[0].cpu:.1f}×",
        names[0],
        *(f"{one.cpu / peer.cpu:.2f}" for one, peer in zip(ours, peers, strict=True)),
        *absent,
        *((f"{silence:.1f}", f"{ours[-1].gigabytes:.2f}") if silence else ("", "")),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=[one.__name__ for one in USUAL])
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--usual", action="store_true", help="leave out the tenfold size")
    parser.add_argument("--against", type=Path, help="the folder `src` of another version")
    parser.add_argument("--keep", type=Path, help="a folder in which data and results stay for the next run")
    options = parser.parse_args()
    print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    for name in options.only:
        with ExitStack() as ending, threadpool_limits(1):
            home = (options.keep or Path(ending.enter_context(TemporaryDirectory()))).absolute() / name
            trial = Trial(name, home, options.against and options.against.absolute(), ending)
            for step in options.steps:
                if step.startswith(("check", "build")) or (trial.folder(1) / "new.csv").exists():
                    # Python's build is the command's, less its start; once more at tenfold size would show nothing new.
                    sizes = (1,) if options.usual or step == "build-python" else (1, 10)
                    print(f"| {name} | {step} | {' | '.join(cells(trial, step, sizes))} |", flush=True)


if __name__ == "__main__":
    main()
