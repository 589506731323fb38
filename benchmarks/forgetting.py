"""What each strategy of `learn` forgets on Bosch's operations, over many seeds, and how a CNN learns them in turn.

The recordings are read once, and each model is the one fit of a build or of `learn`, with no validation or report.
Every version counts, also one that `learn` would hold back. The experiments with the CNN are those of "Towards Frugal
Industrial AI", on the operations that the partial copy of the data has.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from mm2nn.analyses import classify
from mm2nn.analyses.classify.dataset import load_windows
from mm2nn.analyses.classify.job import ClassifyJob
from mm2nn.analyses.classify.learners import ClassifySettings, Windows, fit_windows
from mm2nn.analyses.classify.train.cnn.memory import first_checkpoint, raw_rows
from mm2nn.analyses.classify.train.spectral import rows_of
from mm2nn.knowledge.entries import Context, Entry
from mm2nn.knowledge.ranking import suggest
from mm2nn.language import read_model
from mm2nn.pipeline.continual.checkpoint import Checkpoint, checkpoint_files
from mm2nn.pipeline.continual.update import STRATEGIES, continue_training
from mm2nn.results.folder import CHECKPOINT
from mm2nn.signals.fingerprints import of_windows
from mm2nn.signals.spectra import features

OPERATIONS = {"OP01": (250, 100), "OP02": (200, 50), "OP04": (250, 100), "OP07": (200, 50)}  # speed and feed
MODEL = """data "{home}/{{machine}}/{{operation}}/{{health}}/*.h5" {{ rate 2 kHz }}
process Machining {{ signal x from 1  signal y from 2  signal z from 3  metric health: category }}
classify health from x, y, z {{ window 4096 }}
"""


@dataclass(frozen=True)
class Bosch:
    job: ClassifyJob
    windows: Windows
    machines: np.ndarray  # of each window
    operations: np.ndarray

    @classmethod
    def read(cls, data):
        home = next((data / "bosch-cnc-partial").resolve().glob("**/M01")).parent
        model = read_model(Path("bosch.mfg"), text=MODEL.format(home=home))
        found = load_windows(job := classify.ANALYSIS.prepare(model, model.analyses[0], 0))
        places = found.runs["file"].str.split("/", expand=True).to_numpy()[found.windows.runs]
        return cls(job, found.windows, places[:, 0], places[:, 1])

    def split(self, is_test):
        """The places of the windows to learn from and to test on, by operation."""
        return [
            {one: np.flatnonzero((self.operations == one) & side) for one in OPERATIONS} for side in (~is_test, is_test)
        ]

    def a_third_of_the_runs(self, random):
        runs = pd.Series(self.windows.runs).groupby([self.operations, self.windows.classes]).unique()
        return np.isin(self.windows.runs, np.concatenate([random.permutation(own)[1::3] for own in runs]))

    def built(self, places, asked):
        """The checkpoint of a first build, and all windows as its rows."""
        windows = self.windows.take(places)
        fit = fit_windows(asked, windows)
        if fit.member:
            return first_checkpoint(fit.member, windows, replace(self.job, asked=asked), 1), raw_rows(self.windows)
        rows = rows_of(self.windows, fit.shapes)
        return Checkpoint.read(
            checkpoint_files(fit.fitted, rows.take(places), self.job.queries[0], 1)[CHECKPOINT]
        ), rows

    def context(self, operation, places):
        speed, feed = OPERATIONS[operation]
        stated = frozenset({f"operation:{operation}", f"setting:speed={speed}", f"setting:feed={feed}"})
        prints = of_windows(features(self.windows.values[places]), self.windows.channels)
        return Context("classify", "health", None, None, stated, dict.fromkeys(self.windows.channels), None, prints)


def f1(checkpoint, rows, tests):
    """Of the bad windows of each operation."""
    places = np.concatenate(list(tests.values()))
    table = rows.table.iloc[places]
    pairs = np.column_stack([table["health"] == "bad", checkpoint.predict(table) == "bad"])
    return [f1_score(*pairs[np.isin(places, own)].T) for own in tests.values()]


def in_turn(first, rows, lessons, tests, seed):
    """Forgetting is an earlier operation's best F1 since it was learned, less its last."""
    _, *later = OPERATIONS
    start = f1(first, rows, tests)
    for strategy in STRATEGIES:
        checkpoint, table = first, [start]
        for name in later:
            checkpoint = continue_training(checkpoint, name, rows.take(lessons[name]), strategy, None, seed)
            table.append(f1(checkpoint, rows, tests))
        scores = np.array(table)
        forgets = np.mean([scores[k:-1, k].max() - scores[-1, k] for k in range(len(later))])
        yield {"way": strategy, "seed": seed, "F1": scores[-1].mean(), "forgets": forgets} | dict(
            zip(OPERATIONS, scores[-1], strict=True)
        )


def show(title, found, keys="way"):
    table = pd.DataFrame(found).drop(columns="seed").groupby(keys, sort=False).agg(["mean", "sem"])
    print(f"{title}\n{table.round(3).to_string(na_rep='')}\n", flush=True)


def dense(bosch, seeds):
    found = []
    for seed in range(seeds or 30):
        lessons, tests = bosch.split(bosch.a_third_of_the_runs(np.random.default_rng(seed)))
        found += in_turn(*bosch.built(lessons["OP01"], ClassifySettings(seed=seed)), lessons, tests, seed)
    show("The default network, on a third of the runs of all machines", found)
    forgets = pd.DataFrame(found).pivot_table("forgets", "seed", "way")
    excess = forgets["replay"] - forgets["transfer"] / 2
    print(f"Replay's forgetting less half of fine-tuning's: {excess.mean():.3f} ± {excess.sem():.3f}\n")


def cnn(bosch, seeds):
    """Each operation in turn is the new one, and `kb suggest` ranks the models of the other three."""
    lessons, tests = bosch.split(bosch.machines == "M03")
    contexts = {name: bosch.context(name, places) for name, places in lessons.items()}
    entries, starts, found = [Entry(name, name, one, "", {}, None, "") for name, one in contexts.items()], [], []
    for seed in range(seeds or 12):
        asked = ClassifySettings("cnn", seed=seed, trials=1)
        built = {name: bosch.built(places, asked) for name, places in lessons.items()}
        for new in OPERATIONS:
            ranked = suggest(contexts[new], [one for one in entries if one.id != new]).ranked
            starts.append(
                {"new": new, "way": "scratch", "seed": seed, "F1, new": f1(*built[new], {new: tests[new]})[0]}
            )
            for way, old in (("similar", ranked[0].entry.id), ("unlike", ranked[-1].entry.id)):
                (first, rows), pair = built[old], {name: tests[name] for name in (old, new)}
                after = continue_training(first, new, rows.take(lessons[new]), "ewc", None, seed)
                (was, _), (kept, gained) = f1(first, rows, pair), f1(after, rows, pair)
                figures = {"F1, new": gained, "F1, old": kept, "forgets": was - kept}
                starts.append({"new": new, "way": way, "seed": seed, "old": old, **figures})
        found += in_turn(*built["OP01"], lessons, tests, seed)
        whole = f1(*bosch.built(np.concatenate(list(lessons.values())), asked), tests)
        found.append(
            {"way": "one build", "seed": seed, "F1": np.mean(whole)} | dict(zip(OPERATIONS, whole, strict=True))
        )
    table = pd.DataFrame(starts).fillna({"old": ""})
    show("A CNN learns a second operation by EWC on M01 and M02, and is tested on M03", table, ["new", "way", "old"])
    show("Over all four", table.drop(columns=["new", "old"]).groupby(["way", "seed"], as_index=False).mean())
    show("A CNN learns all four in turn on M01 and M02, and is tested on M03", found)


def main():
    parts = {"dense": dense, "cnn": cnn}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds bosch-cnc-partial")
    parser.add_argument("--seeds", type=int, help="30 for dense and 12 for cnn, unless given")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    bosch = Bosch.read(options.data)
    for name in [options.only] if options.only else parts:
        parts[name](bosch, options.seeds)


if __name__ == "__main__":
    main()
