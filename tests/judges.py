"""Outside engines that score our exports. Frames are under the data's own column names."""

import inspect
import json
import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from lxml import etree

from predictors import assert_same
from support import require


def assert_valid_pmml(path, shared):
    _schema(shared).assertValid(etree.parse(str(path)))


def pypmml_model(content):
    _java()
    from pypmml import Model

    return Model.fromString(content.decode())


def pypmml_scores(path, frame):
    """What pypmml gives. JPMML must give the same, and find the document's verification rows true.

    Rows go one at a time, because pypmml rounds a whole frame to ten digits on its way to Java.
    """
    from jpmml_evaluator import make_evaluator
    from pypmml import Model

    path = Path(path).absolute()
    judge, model = make_evaluator(str(path), _java()).verify(), Model.fromFile(str(path))
    finals = etree.parse(path).xpath("//*[local-name()='OutputField'][not(@isFinalResult='false')]")
    is_number = {field.get("name"): field.get("dataType") == "double" for field in finals}
    inputs = list(model.inputNames)
    rows = [{name: _plain(row[name]) for name in inputs} for row in _rows(frame)]
    scores = _table([dict(model.predict(row)) for row in rows], is_number, frame.index)
    assert_same(_table([judge.evaluate(row) for row in rows], is_number, frame.index), scores)
    return scores


def titus_scores(path, frame):
    """The document's metadata says which column feeds each field of the input record."""
    document = json.loads(Path(path).read_bytes())
    (engine,) = _titus().fromJson(document)
    fields = list(zip(document["input"]["fields"], json.loads(document["metadata"]["fields"]), strict=True))
    names = json.loads(document["metadata"]["outputs"])
    rows = []
    for row in _rows(frame):
        result = engine.action({avro["name"]: _datum(row[facts["column"]], avro, facts) for avro, facts in fields})
        values = [result[avro["name"]] for avro in document["output"]["fields"]]
        rows.append(
            {name: next(iter(v.values())) if isinstance(v, dict) else v for name, v in zip(names, values, strict=True)}
        )
    numeric = ["double" in avro["type"] for avro in document["output"]["fields"]]
    return _table(rows, dict(zip(names, numeric, strict=True)), frame.index)


@cache
def _java():
    """Starts the one JVM of this process, with both engines in it, and gives JPMML's way to it."""
    require("java")
    import jpmml_evaluator.py4j
    from pypmml import PMMLContext
    from pypmml.jvm import Py4jGateway

    gateway = Py4jGateway()
    jars = Path(jpmml_evaluator.__file__).parent.glob("*/*.jar")
    gateway.classpath = os.pathsep.join([gateway.classpath, *map(str, jars)])
    gateway.launch_gateway(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"])  # it runs too briefly to gain from more
    PMMLContext(gateway)
    return jpmml_evaluator.py4j.Py4JBackend(Py4jGateway._gateway)


@cache
def _schema(shared):
    return etree.XMLSchema(etree.parse(str(shared / "pmml" / "pmml-4-4.xsd")))


@cache
def _titus():
    """titus2 uses two names that numpy and Python have since dropped."""
    np.float_ = np.float64  # noqa: NPY201
    inspect.getargspec = inspect.getfullargspec
    from titus.genpy import PFAEngine

    return PFAEngine


def _rows(frame):
    return frame.to_dict("records") if len(frame.columns) else [{}] * len(frame)


def _plain(value):
    return None if pd.isna(value) else value if isinstance(value, str) else float(value)


def _datum(value, avro, facts):
    if pd.isna(value):
        return None
    if "string" in avro["type"]:
        return {"string": str(value)}
    # A text cannot enter a number field, so whoever feeds a PFA engine turns a marker like "n/a" into null.
    return None if isinstance(value, str) and value in (*facts["missing"], "") else {"double": float(value)}


def _table(rows, is_number, index):
    columns = {
        name: pd.Series([row[name] for row in rows], index=index, dtype=float if numeric else object)
        for name, numeric in is_number.items()
    }
    return pd.DataFrame(columns)
