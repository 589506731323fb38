"""Works out the summary of cycles."""

import numpy as np
import pandas as pd
from sklearn.metrics import homogeneity_score

from mm2nn.analyses.cycles.dataset import CycleSet
from mm2nn.analyses.cycles.job import CyclesJob
from mm2nn.analyses.cycles.runtime.model import Cluster, CycleModel
from mm2nn.analyses.cycles.summary import ClusterFacts, CyclesSummary
from mm2nn.analyses.cycles.train.clustering import Clustering
from mm2nn.analyses.cycles.train.signatures import signature
from mm2nn.ir.columns import Indices
from mm2nn.results.result import provenance

FOLLOWS = 0.4  # share of what there is to know about a cycle's cluster


def summarize(
    job: CyclesJob, found: CycleSet, clustering: Clustering, model: CycleModel, cycles: pd.DataFrame
) -> CyclesSummary:
    """The summary of a clustering. `cycles` are those that were not aborted."""
    return CyclesSummary(
        **provenance("cycles", job.folder, job.seed, job.digest, found.intake),
        cycles=len(cycles),
        aborted=len(found.table) - len(cycles),
        start=model.cutting.start,
        batches=model.cutting.batches,
        stretched=model.cutting.stretch,
        method=job.method,
        suggested_clusters=clustering.suggested,
        agreement=clustering.agreement,
        follows=_find_confounders(cycles, clustering.labels),
        clusters=[_describe_cluster(one, cycles[clustering.labels == k]) for k, one in enumerate(model.clusters)],
        recordings=found.files,
    )


def _find_confounders(cycles: pd.DataFrame, labels: Indices) -> dict[str, float]:
    """For each context that the clusters follow: the share of their entropy that it explains, beyond chance."""
    every = slice(None, None, len(labels) // 20_000 + 1)
    cycles, labels, shares = cycles.iloc[every], labels[every], {}
    for column in (*cycles.filter(regex="^context "), "file") if len(np.unique(labels)) > 1 else ():
        values = cycles[column]
        codes = pd.factorize(
            pd.qcut(values, 10, duplicates="drop") if values.dtype.kind == "f" and values.nunique() > 10 else values
        )[0]
        told, chance = (homogeneity_score(labels, one) for one in (codes, np.random.default_rng(0).permutation(codes)))
        if chance < 0.5 and (share := (told - chance) / (1 - chance)) >= FOLLOWS:
            shares[str(column).removeprefix("context ")] = float(share)
    return {name: share for name, share in shares.items() if name != "file"} or shares


def _describe_cluster(cluster: Cluster, cycles: pd.DataFrame) -> ClusterFacts:
    typical = {name: cycles[name].median() for name in ("duration", "amplitude") if name in cycles and len(cycles)}
    word = signature(np.array(cluster.centre))
    typical["limits"] = {name: list(ends) for name, ends in cluster.limits.items()}
    return ClusterFacts(
        name=cluster.name, cycles=len(cycles), share=cluster.share, bad=cluster.bad, signature=word, **typical
    )
