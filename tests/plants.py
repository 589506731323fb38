"""Small tables with a model to match, for tests of rules and builds."""

import numpy as np
import pandas as pd

import mm2nn
from mm2nn.ir.predictor import Metric
from mm2nn.ir.program import Field, Program
from mm2nn.learning.rows import Rows
from mm2nn.transforms.search_state import SearchState, Task


def uniform(rows, names, seed=0):
    """A table of inputs between -1 and 1, and noise of spread 1."""
    random = np.random.default_rng(seed)
    return pd.DataFrame({name: random.uniform(-1, 1, rows) for name in names}), random.normal(size=rows)


def is_category(column):
    return not pd.api.types.is_numeric_dtype(column)


def draft(table, **settings):
    """The column `y` is the metric, and the others are its inputs."""
    table = table.astype({name: "category" if is_category(column) else float for name, column in table.items()})
    fields = tuple(Field(name, name, "category" if is_category(column) else "number") for name, column in table.items())
    metric = Metric("y", "y", levels=tuple(table.y.cat.categories) if is_category(table.y) else ())
    task = Task(metric, Program(fields), tuple(table.columns.drop("y")), **settings)
    return SearchState(task, Rows(table, metric, np.arange(len(table))), task.inputs)


def write_model(folder, table, statement="predict y { hidden 3 }", data="", hidden_columns=()):
    table.to_csv(folder / "rows.csv", index=False)
    variables = [
        f"{'metric' if name == 'y' else 'parameter'} {name}{': category' * is_category(column)}"
        for name, column in table.items()
        if name not in hidden_columns
    ]
    text = f'data "rows.csv" {{ {data} }}\nprocess Line {{ {"  ".join(variables)} }}\n{statement}\n'
    (folder / "model.mfg").write_text(text, encoding="utf-8")
    return folder / "model.mfg"


def built(folder, table, *arguments, **settings):
    return mm2nn.build(write_model(folder, table, *arguments, **settings), folder / "out")[0]
