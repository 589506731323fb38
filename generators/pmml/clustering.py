"""Cluster centres as a ClusteringModel."""

from collections.abc import Sequence

from mm2nn.generators.pmml.fields import typed
from mm2nn.generators.pmml.markup import array, document, element, mining_schema
from mm2nn.ir.columns import Numbers


def clustering_model(name: str, clusters: Sequence[str], centres: Numbers, fields: Sequence[str]) -> bytes:
    model = element(
        "ClusteringModel",
        mining_schema(fields, ()),
        element("Output", element("OutputField", name="cluster", **typed("text"), feature="predictedValue")),
        element("ComparisonMeasure", "<squaredEuclidean/>", kind="distance"),
        *(element("ClusteringField", field=field, compareFunction="absDiff") for field in fields),
        *(
            element("Cluster", array(centre), id=cluster, name=cluster)
            for cluster, centre in zip(clusters, centres.tolist(), strict=True)
        ),
        modelName=name,
        functionName="clustering",
        modelClass="centerBased",
        numberOfClusters=len(clusters),
    )
    dictionary = element("DataDictionary", *(element("DataField", name=field, **typed("number")) for field in fields))
    # Under the bare name, our reader would ask for the target and status of a `predict` export.
    header = element("Header", element("Application", name="mm2nn cycles"))
    return document(header, dictionary, model)
