"""How long the commands take on the demo, beside a Python that only imports pandas and scikit-learn."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from shutil import copytree
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

DEMO = Path(__file__).resolve().parent.parent / "samples/milling"
MM2NN = str(Path(sys.executable).with_name("mm2nn"))
PEER = "import pandas and scikit-learn"
COMMANDS = {
    PEER: [sys.executable, "-c", "import pandas, sklearn.neural_network"],
    "`check`": [MM2NN, "check", "model.mfg"],
    "`build`": [MM2NN, "build", "model.mfg", "-o", "out"],
    "`score`": [MM2NN, "score", "out/energy", "new_cuts.csv"],
}
WITH_KERAS = {"`build` with `trainer keras`": [MM2NN, "build", "keras.mfg", "-o", "keras"]}


def timed(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds on the clock, and of CPU in all its processes."""
    start, before = perf_counter(), os.times()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return perf_counter() - start, cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="the median of these is shown")
    parser.add_argument("--keras", action="store_true", help="also build with `trainer keras`")
    options = parser.parse_args()
    commands = COMMANDS | WITH_KERAS if options.keras else COMMANDS

    with TemporaryDirectory() as scratch:
        folder = copytree(DEMO, Path(scratch) / "demo")
        process = (folder / "model.mfg").read_text(encoding="utf-8").partition("\npredict ")[0]
        statements = "\npredict energy { trainer keras }\npredict roughness { hidden vote  trainer keras }\n"
        (folder / "keras.mfg").write_text(process + statements, encoding="utf-8")
        rounds = [{name: timed(command, folder) for name, command in commands.items()} for _ in range(options.rounds)]

    print("| Command | Seconds | CPU seconds | Seconds ÷ the imports' |\n|---|---|---|---|")
    for name in commands:
        clock, cpu = map(median, zip(*(times[name] for times in rounds), strict=True))
        ratio = median(times[name][0] / times[PEER][0] for times in rounds)
        print(f"| {name} | {clock:.1f} | {cpu:.1f} | {ratio:.1f} |")


if __name__ == "__main__":
    main()
