"""ClusteringModel, where each cluster has a centre."""

import numpy as np

from mm2nn.formats.pmml.dialect import MEASURES
from mm2nn.formats.pmml.estimators import Distances
from mm2nn.formats.pmml.markup import Element, attribute, child, children, fault, number, reals, tag, within
from mm2nn.formats.pmml.scope import Outcome, Scope
from mm2nn.formats.pmml.values import likeliest


def compile_clustering(model: Element, scope: Scope) -> Outcome:
    comparison, clusters = child(model, "ComparisonMeasure"), children(model, "Cluster")
    fields = [each for each in children(model, "ClusteringField") if each.get("isCenterField") != "false"]
    ids = tuple(cluster.get("id", str(place + 1)) for place, cluster in enumerate(clusters))
    if not fields or not ids or len(set(ids)) < len(ids):
        raise fault(model, "the model needs a <ClusteringField>, and each <Cluster> an id of its own")
    measure = child(comparison, MEASURES)
    powers = {"euclidean": 2.0, "squaredEuclidean": 2.0, "cityBlock": 1.0, "chebychev": None}
    power = powers[tag(measure)] if tag(measure) in powers else number(measure, "p-parameter")
    if power is not None and power <= 0:
        raise fault(measure, "p-parameter must be above 0")
    functions = tuple(each.get("compareFunction", comparison.get("compareFunction", "absDiff")) for each in fields)
    scales = [
        number(each, "similarityScale", None if of == "gaussSim" else 1)
        for each, of in zip(fields, functions, strict=True)
    ]
    gap_weights = [reals(array, len(fields)) for array in within(model, "MissingValueWeights", "Array")]
    distances = Distances(
        np.array([reals(child(cluster, "Array"), len(fields)) for cluster in clusters]),
        functions,
        np.array(scales),
        np.array([number(each, "fieldWeight", 1) for each in fields]),
        np.array(gap_weights[0]) if gap_weights else np.ones(len(fields)),
        power,
        1 / power if power and tag(measure) != "squaredEuclidean" else 1,
    )
    needs = [scope.find(each, attribute(each, "field")) for each in fields]
    affinities = dict(zip(ids, scope.estimate(model, distances, needs, len(ids)), strict=True))
    sign = -1 if attribute(comparison, "kind") == "distance" else 1
    nearest = likeliest(model, {id_: scope.apply(model, "*", each, sign) for id_, each in affinities.items()}, scope)
    labels = {id_: cluster.get("name", id_) for id_, cluster in zip(ids, clusters, strict=True)}
    return Outcome((nearest,), ids, affinities=affinities, entity=nearest, labels=labels)
