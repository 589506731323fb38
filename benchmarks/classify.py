"""Window F1 for `bad` on Bosch's CNC vibration, split by run and by machine, beside extra trees on log spectra."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
from scipy.signal import welch
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import f1_score

import mm2nn
from mm2nn.analyses.classify.dataset import load_windows
from mm2nn.analyses.classify.job import prepare_job
from mm2nn.analyses.classify.train.validation import folds
from mm2nn.language import read_model

EDGE = 6_000  # samples; this copy of the data lacks up to 3 s at each end of its good runs only
MODEL = """
data "runs/{machine}/{operation}/{health}/*.h5" { rate 2 kHz }
process Drilling {
    signal x from 1  signal y from 2  signal z from 3
    metric health: category
}
classify health from x, y, z { window 4096 SETTINGS }
"""
SPLITS = {"by run": "", "M01 and M02 to M03": 'hold out machine == "M03"'}


def without_edges(source: Path, target: Path) -> None:
    for path in source.glob("*/*/*/*.h5"):
        (copy := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(path) as whole, h5py.File(copy, "w") as trimmed:
            trimmed["vibration_data"] = whole["vibration_data"][EDGE:-EDGE]


def baseline(model: Path, seed: int) -> float:
    """On the same windows and folds."""
    checked = read_model(model)
    job = prepare_job(checked, checked.analyses[0], seed)
    found = load_windows(job)
    windows, measured, predicted = found.windows, [], []
    x = np.log(welch(windows.values, nperseg=256, axis=1)[1]).reshape(len(windows), -1)
    for split in folds(job, found):
        trees = ExtraTreesClassifier(random_state=seed).fit(x[split.train], windows.classes[split.train])
        measured += windows.classes[split.test].tolist()
        predicted += trees.predict(x[split.test]).tolist()
    return float(f1_score(measured, predicted, pos_label=windows.levels.index("bad")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--settings", default="", help='for the statement, such as "using trees"')
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        without_edges(options.data / "bosch-cnc-partial/data", Path(folder, "runs"))
        for name, held in SPLITS.items():
            (model := Path(folder, "m.mfg")).write_text(MODEL.replace("SETTINGS", f"{held} {options.settings}"))
            figures = []
            for seed in range(options.seeds):
                summary = mm2nn.build(model, folder, seed=seed)[0].summary
                bad = summary["levels"].index("bad")
                figures.append([summary["per_window"]["f1"][bad], summary["per_run"]["f1"][bad], baseline(model, seed)])
            kinds = zip(("per window", "per run", "extra trees per window"), np.transpose(figures), strict=True)
            print(
                f"{name}: " + "; ".join(f"{kind} {one.mean():.3f} ± {one.std():.3f}" for kind, one in kinds), flush=True
            )


if __name__ == "__main__":
    main()
