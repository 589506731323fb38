"""Reuse against training from scratch, on rows and runs that no model saw, and the speed of `suggest`.

Each model is the one fit of a build, without its validation and report. Reuse is scored whether or not it wins.
"""

import argparse
import os
import runpy
import subprocess
import sys
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import mm2nn
from mm2nn.analyses import classify, predict
from mm2nn.analyses.classify.dataset import load_windows
from mm2nn.analyses.classify.learners import ClassifySettings
from mm2nn.analyses.classify.train import spectral
from mm2nn.knowledge.base import KnowledgeBase
from mm2nn.knowledge.context import context_of
from mm2nn.knowledge.entries import Entry
from mm2nn.knowledge.graph import result_to_rdf
from mm2nn.knowledge.ranking import Route, suggest
from mm2nn.language import read_model
from mm2nn.pipeline.continual.checkpoint import Checkpoint, checkpoint_files
from mm2nn.pipeline.continual.warm_start import WarmStart
from mm2nn.pipeline.fit import fit
from mm2nn.results.folder import CHECKPOINT
from mm2nn.results.summary import Summary
from mm2nn.signals.fingerprints import of_windows

MILLS = Path(__file__).parent.parent / "samples" / "mills"
STORED_MILLS, NEW_MILLS, STORED_ROWS, TEST_ROWS = 3, 6, 300, 2_000
MODELS = 10_000
MACHINING = """data "{files}" {{ rate 2 kHz }}
machine {machine}: MachiningCentre {{
    runs Machining  capability milling, drilling  sensor spindle: accelerometer measures x, y, z  operation {operation}
}}
process Machining {{ signal x from 1  signal y from 2  signal z from 3  metric health: category }}
classify health from x, y, z
"""


def checked(text, scratch):
    (path := scratch / "model.mfg").write_text(text)
    model = read_model(path)
    return model, model.analyses[0]


def stored(name, context, fitted, rows, query):
    memory = Checkpoint.read(checkpoint_files(fitted, rows, query, 0.0)[CHECKPOINT])
    return Entry(name, name, context, "", {}, None, "", can_learn_on=True), memory


def start_of(suggestion, memories):
    return WarmStart(memories[suggestion.entry.id], suggestion.entry.name, suggestion.route is Route.CONTINUAL)


def bosch(options, scratch):
    """One good and one bad run to learn from, and the rest to test on. Each other pair has a model of all its runs."""
    pairs, entries, memories, found = {}, [], {}, []
    for home in sorted((options.data / "bosch-cnc-partial").resolve().glob("**/M0*/OP*")):
        name, files = f"{home.parent.name} {home.name}", home / "{health}" / "*.h5"
        model, statement = checked(
            MACHINING.format(files=files, machine=home.parent.name, operation=home.name), scratch
        )
        job = classify.ANALYSIS.prepare(model, statement, 0)
        rows, context = spectral.rows_of(load_windows(job).windows), context_of(model, statement)
        entry, memories[name] = stored(
            name, context, spectral.fit_features(rows, ClassifySettings()), rows, job.queries[0]
        )
        entries.append(entry)
        pairs[name] = rows, context
    for number, (name, (rows, context)) in enumerate(pairs.items()):
        runs = [np.unique(rows.groups[rows.classes == place]) for place in range(2)]
        if min(map(len, runs)) < 2:
            print(f"{name} has too few runs of a class to both learn and test", flush=True)
            continue
        for seed in range(options.seeds):
            random = np.random.default_rng([seed, number])
            given = np.isin(rows.groups, [random.choice(own) for own in runs])
            train, test = rows.take(np.flatnonzero(given)), rows.table[~given]
            prints = of_windows(train.table.drop(columns="health").to_numpy(), tuple(context.inputs))
            ranked = suggest(replace(context, fingerprint=prints), [one for one in entries if one.id != name]).ranked
            starts = {"suggested": ranked[0], "random": ranked[random.integers(len(ranked))], "scratch": None}
            scores = {}
            for way, one in starts.items():
                fitted = spectral.fit_features(
                    train, ClassifySettings(seed=seed, start=one and start_of(one, memories))
                )
                said = fitted.predictor.evaluate(test)["predicted_health"]
                scores[way] = f1_score(test["health"] == "bad", said == "bad")
            found.append({"pair": name, **scores})
    table = pd.DataFrame(found).groupby("pair").mean()
    print(f"F1 of bad windows\n{table.round(3)}\nmean\n{table.mean().round(3).to_string()}")
    for other in ("random", "scratch"):
        gain = table["suggested"] - table[other]
        print(f"gain over {other}: {gain.mean():.3f} ± {gain.sem():.3f}; better in {(gain > 0).sum()} of {len(gain)}")


def mills(options, scratch):
    cuts, text = runpy.run_path(str(MILLS / "simulate.py"))["cuts"], (MILLS / "first.mfg").read_text()
    for metric in ("energy [J]", "roughness [µm]"):
        name, random = metric.split()[0], np.random.default_rng(0)
        own = text.replace("energy [J]", metric).replace("predict energy", f"predict {name}")

        def asked(mill, table, own=own):
            table.to_csv(scratch / "first.csv", index=False)
            model, statement = checked(own.replace("Mill1", f"Mill{mill}"), scratch)
            return predict.ANALYSIS.prepare(model, statement, 0), context_of(model, statement)

        entries, memories, found = [], {}, []
        for mill in range(STORED_MILLS):
            job, context = asked(mill, cuts(mill, STORED_ROWS, random))
            entry, memories[str(mill)] = stored(
                str(mill), context, fit(job.task, job.rows), job.rows, job.dataset.query
            )
            entries.append(entry)
        for mill in range(STORED_MILLS, STORED_MILLS + NEW_MILLS):
            table = cuts(mill, 150, random)
            noiseless = SimpleNamespace(integers=deepcopy(random).integers, normal=lambda *_: 1, lognormal=lambda *_: 1)
            test = cuts(mill, TEST_ROWS, random).astype({"strategy": "category"})
            (few, context), (many, _) = asked(mill, table.head(30)), asked(mill, table)
            start, *others = (start_of(one, memories) for one in suggest(context, entries).ranked)
            blended = replace(start, kin=tuple(one for one in others if one.can_teach(start)))
            fits = {
                "reuse, 30": fit(replace(few.task, start=blended), few.rows),
                "of one mill": fit(replace(few.task, start=start), few.rows),
                "scratch, 30": fit(few.task, few.rows),
                "scratch, 150": fit(many.task, many.rows),
            }
            errors = {way: one.predictor.evaluate(test)[f"predicted_{name}"] - test[name] for way, one in fits.items()}
            errors["the true law"] = cuts(mill, TEST_ROWS, noiseless)[name] - test[name]
            found.append({way: np.sqrt((one**2).mean()) / test[name].std() for way, one in errors.items()})
        table = pd.DataFrame(found)
        print(f"{name}: RMSE over the spread, by new mill\n{table.round(3)}\nmean\n{table.mean().round(3).to_string()}")


def speed(options, scratch):
    """Variants of one classifier, of which every one is compatible and has to be ranked."""
    model, base, random = (
        MILLS.parent / "spindle" / "model.mfg",
        KnowledgeBase(scratch / "kb"),
        np.random.default_rng(0),
    )
    built = mm2nn.build(model, scratch)[0]
    first, summary, quads = base.add(built.folder), Summary.read(built.folder), []
    for number in range(1, MODELS):
        spectra = first.context.fingerprint["spectra"]
        shifted = {name: random.normal(bands, 0.3).round(2).tolist() for name, bands in spectra.items()}
        context = replace(
            first.context,
            machine=f"M{number % 200}",
            features=first.context.features | {f"operation:OP{number % 50}", f"setting:speed={number % 7}"},
            fingerprint={**first.context.fingerprint, "spectra": shifted},
        )
        quads += result_to_rdf(replace(first, id=f"{number:012x}", context=context), summary, {})
    base.database.write(lambda store: quads)
    del quads[:]

    def command(*words):
        environment = {**os.environ, "MM2NN_KB": str(base.path)}
        subprocess.run(
            [Path(sys.executable).with_name("mm2nn"), *words, model],
            env=environment,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    for name, call in {
        f"reading and ranking {len(base.entries()):,} models": lambda: suggest(first.context, base.entries()),
        "mm2nn kb suggest": lambda: command("kb", "suggest"),
        "mm2nn check": lambda: command("check"),
    }.items():
        seconds = repeat(call, "gc.enable()", timer=lambda: sum(os.times()[:4]), repeat=3, number=1)
        print(f"{name}: {np.median(seconds):.2f} s of CPU", flush=True)


def main():
    parts = {"bosch": bosch, "mills": mills, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="holds bosch-cnc-partial; without it, that part is skipped")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        if name != "bosch" or options.data:
            with TemporaryDirectory() as scratch:
                parts[name](options, Path(scratch))


if __name__ == "__main__":
    main()
