"""A first look at the batches: how much was recorded, what is wrong with it, and what goes with the lab's results."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from mm2nn.analyses.batches.dataset import BatchSet
from mm2nn.analyses.batches.job import BatchesJob
from mm2nn.common.text import listed
from mm2nn.ir.columns import Indices, Numbers

FEWEST_PAIRS = 5
MOST_NAMED = 5
MOSTLY = 0.9
DISCOVERY_RATE = 0.05


def correlate_features(values: Numbers, result: Numbers, groups: Indices) -> pd.DataFrame:
    """For each feature: Pearson's and Spearman's coefficients, and their false discovery rates (Benjamini-Hochberg).

    Both are taken within the peer groups, or any feature that tells products apart would go with the result.
    """
    table = np.full((values.shape[1], 4), np.nan)
    for place, column in enumerate(values.T):
        known = ~np.isnan(column) & ~np.isnan(result)
        codes, pair = pd.factorize(groups[known])[0], np.array([column[known], result[known]])
        if (freedom := len(codes) - codes.max(initial=0) - 2) >= FEWEST_PAIRS - 2:
            table[place] = (
                _within_group_correlation(pair, codes),
                _within_group_correlation(stats.rankdata(pair, axis=1), codes),
                len(codes),
                freedom,
            )
    found = pd.DataFrame(table[:, :3], columns=["pearson", "spearman", "batches"]).dropna().astype({"batches": int})
    for name in ("pearson", "spearman"):
        left, size = table[found.index, 3], found[name].abs().to_numpy().clip(max=1 - 1e-12)
        chances = 2 * stats.t.sf(size * np.sqrt(left / (1 - size**2)), left)
        found[f"{name}_q"] = stats.false_discovery_control(chances) if len(found) else chances
    return found


def _within_group_correlation(pair: Numbers, codes: Indices) -> float:
    centred = np.array([one - (np.bincount(codes, one) / np.bincount(codes))[codes] for one in pair])
    sizes = np.linalg.norm(centred, axis=1)
    varies = (sizes > 1e-10 * np.linalg.norm(pair, axis=1)).all()
    return float(centred[0] @ centred[1] / sizes.prod()) if varies else np.nan


def describe_phases(batches: BatchSet, unit: str) -> list[dict[str, Any]]:
    """A table of each phase's samples and duration."""
    durations = batches.values[:, [one.statistic == "duration" for one in batches.layout.features]]
    return [
        {
            "phase": phase or "whole batch",
            "batches": int((samples > 0).sum()),
            "fewest samples": int(samples[samples > 0].min()),
            "usual samples": int(np.median(samples[samples > 0])),
            "most samples": int(samples.max()),
            f"usual duration [{unit}]": float(f"{np.nanmedian(duration):.3g}"),
        }
        for phase, samples, duration in zip(batches.layout.phases, batches.samples.T, durations.T, strict=True)
        if samples.any()
    ]


def describe_sensors(batches: BatchSet) -> list[dict[str, Any]]:
    """A table of each sensor's samples, missing values and frozen batches."""
    total = int(batches.timing["samples"].sum())
    return [
        {
            "sensor": name,
            "samples": total - int(missing.sum()),
            "empty": int(missing.sum()),
            "batches with no change": int(frozen.sum()),
        }
        for name, missing, frozen in zip(batches.layout.sensors, batches.gaps.T, batches.frozen.T, strict=True)
    ]


def find_data_flaws(batches: BatchSet, fragments: Indices) -> list[str]:
    """Sentences on dead and frozen sensors and on holes in the recording, which are no faults of the process."""

    def named(rows: Any) -> str:
        return listed((batches.names[row] for row in np.flatnonzero(rows)), most=MOST_NAMED + 1)

    found, timing = [], batches.timing
    if (is_fragment := np.isin(np.arange(len(timing)), fragments)).any():
        found.append(f"The record is incomplete in {named(is_fragment)}: under a tenth of the usual samples.")
    for sensor, missing, frozen in zip(batches.layout.sensors, batches.gaps.T, batches.frozen.T, strict=True):
        if (silent := missing == timing["samples"].to_numpy()).any():
            found.append(f"{sensor} has no readings in {'any batch' if silent.all() else named(silent)}.")
        if frozen.mean() >= MOSTLY:
            found.append(f"{sensor} hardly ever changes within a batch.")
        elif frozen.any():
            found.append(f"{sensor} is frozen in {named(frozen)}.")
    if (paused := (timing["pause"] > 10 * timing["tick"]) & (timing["pause"] > 3 * timing["pause"].median())).any():
        found.append(f"The recording has a gap in {named(paused)}.")
    if unphased := int(timing["samples"].sum() - batches.samples.sum()):
        found.append(f"Samples with no phase, which count in no feature: {unphased:,}.")
    return found


def numeric_targets(job: BatchesJob, batches: BatchSet) -> list[str]:
    """The lab results that are numbers, and that some batch has."""
    return [name for name in job.metrics if batches.facts[name].dtype.kind == "f" and batches.facts[name].notna().any()]


def describe_lab_results(job: BatchesJob, batches: BatchSet) -> list[dict[str, Any]]:
    """A table of each numeric lab result's range and median."""
    return [
        {"result": name, "batches": len(known), "lowest": known.min(), "median": known.median(), "highest": known.max()}
        for name in numeric_targets(job, batches)
        for known in [batches.facts[name].dropna()]
    ]


def correlate_lab_results(job: BatchesJob, batches: BatchSet, groups: Indices) -> pd.DataFrame:
    """A row for each lab result and feature, the strongest first. The index is the feature's place."""
    names, tables = np.array([one.name for one in batches.layout.features]), []
    for target in numeric_targets(job, batches):
        table = correlate_features(batches.values, batches.facts[target].to_numpy(), groups)
        table.insert(0, "feature", names[table.index])
        table.insert(0, "result", target)
        table["stands"] = (table[["pearson_q", "spearman_q"]].max(axis=1) <= DISCOVERY_RATE) * 1
        tables.append(table.sort_values("spearman", key=np.abs, ascending=False, kind="stable"))
    return pd.concat(tables) if tables else pd.DataFrame()
