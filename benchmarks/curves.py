"""The share of unseen whole curves that `classify` names rightly, beside aeon's MiniRocket (`pip install aeon`)."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from aeon.classification.convolution_based import MiniRocketClassifier

import mm2nn

SLOW_SENSORS = ("CE", "CP", "SE", "TS1", "TS2", "TS3", "TS4", "VS1")
FAST_SENSORS = ("PS1", "PS2", "PS3", "FS1", "EPS1")
CONDITIONS = ("cooler", "valve", "pump", "accumulator")
BLOCK = 45  # cycles; neighbours are alike, so every third block is tested


def tasks(data: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """A name, curves × channels × samples, their classes, and which of them are tested."""
    wafers = np.loadtxt(data / "ucr-wafer/Wafer_TRAIN.tsv")
    yield "wafers", wafers[:, None, 1:], wafers[:, 0], np.arange(len(wafers)) % 2 == 1
    rig = data / "uci-hydraulic"
    slow = [np.loadtxt(rig / f"{name}.txt") for name in SLOW_SENSORS]
    fast = [np.loadtxt(rig / f"downsampled_1hz/{name}_normalized.csv") for name in FAST_SENSORS]
    profile = np.loadtxt(rig / "profile.txt")
    tested = np.arange(len(profile)) // BLOCK % 3 == 1
    for place, condition in enumerate(CONDITIONS):
        yield f"hydraulic {condition}", np.stack(slow + fast, axis=1), profile[:, place], tested


def ours(curves: np.ndarray, classes: np.ndarray, tested: np.ndarray) -> float:
    """With a curve to a row, and no setting but the split."""
    count, channels, length = curves.shape
    signals = " ".join(f"signal s{k} from {k * length + 1} .. {(k + 1) * length}" for k in range(channels))
    table = pd.DataFrame(curves.reshape(count, -1)).add_prefix("v")
    with TemporaryDirectory() as folder:
        table.assign(label=classes, part=np.where(tested, "test", "train")).to_csv(Path(folder, "c.csv"), index=False)
        (model := Path(folder, "m.mfg")).write_text(
            f'data "c.csv" process P {{ {signals} metric label: category }}\n'
            f'classify label from {", ".join(f"s{k}" for k in range(channels))} {{ hold out "part" == "test" }}'
        )
        return float(mm2nn.build(model, folder)[0].summary["per_run"]["accuracy"])


def minirocket(curves: np.ndarray, classes: np.ndarray, tested: np.ndarray) -> float:
    """The better of its results on the channels as they are, and scaled alike."""
    known = curves[~tested]
    scaled = (curves - known.mean(axis=(0, 2), keepdims=True)) / known.std(axis=(0, 2), keepdims=True)
    return max(
        MiniRocketClassifier(random_state=0).fit(x[~tested], classes[~tested]).score(x[tested], classes[tested])
        for x in (curves, scaled)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    for name, *task in tasks(parser.parse_args().data):
        print(f"{name}: mm2nn {ours(*task):.3f}, MiniRocket {minirocket(*task):.3f}", flush=True)


if __name__ == "__main__":
    main()
