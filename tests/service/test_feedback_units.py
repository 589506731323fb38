"""Feedback outlives a rebuild, in which units or the metric itself may change."""

import json
import shutil
import sqlite3
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

import mm2nn
from mm2nn.building.archive import Archive
from mm2nn.feedback import store
from mm2nn.feedback.location import lineage_at
from mm2nn.relearning.feedback import load_feedback
from mm2nn.results.summary import Summary
from mm2nn.service import create_app
from support import summary_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]
FORMAT_1 = """
DROP TABLE signatures;
DROP TABLE recordings;
DROP TABLE imported;
ALTER TABLE outcomes DROP COLUMN lower;
ALTER TABLE outcomes DROP COLUMN upper;
DROP INDEX by_id;
DROP INDEX by_row;
ALTER TABLE outcomes DROP COLUMN turn;
CREATE TABLE old AS SELECT id, row FROM predictions;
DROP TABLE predictions;
ALTER TABLE old RENAME TO predictions;
PRAGMA user_version = 1;
"""
MODELS = {  # the declarations, and the data's columns from the cuts in mm, °C and J
    "first": ("depth [mm]", "heat [°C]", 'y [J] from "Energy"', {}),
    "again": ("depth [mm]", "heat [°C]", 'y [J] from "Energy"', {"Energy": "Energy * 1.01"}),
    "kJ": ("depth [mm]", "heat [°C]", 'y [kJ] from "Energy"', {"Energy": "Energy / 1000"}),
    "kJ by heading": ("depth [mm]", "heat [°C]", 'y [kJ] from "Used (J)"', {"Used (J)": "Energy"}),
    "inputs": ("depth [in]", "heat [°F]", 'y [J] from "Energy"', {"depth": "depth / 25.4", "heat": "heat * 1.8 + 32"}),
    "relabelled": ("depth [cm]", "heat [°C]", 'y [kJ] from "Energy"', {}),
    "power": ("depth [mm]", "heat [°C]", 'y [W] from "Energy"', {}),
    "other column": ("depth [mm]", "heat [°C]", 'y [J] from "Losses"', {"Losses": "Energy / 2"}),
    "other input": ("depth [bar]", "heat [°C]", 'y [J] from "Energy"', {}),
}


def cuts(count, seed, changes=()):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"depth": random.uniform(1, 2, count), "heat": random.uniform(20, 40, count)})
    table["Energy"] = 5000 * table.depth + 50 * table.heat + random.normal(0, 20, count)
    return table.assign(**{name: table.eval(formula) for name, formula in dict(changes).items()})


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @cache
    def folder(name):
        (depth, heat, metric, changes), home = MODELS[name], tmp_path_factory.mktemp("units")
        cuts(30, 0, changes).to_csv(home / "cuts.csv", index=False)
        process = f"process Cut {{ parameter {depth}  parameter {heat}  metric {metric} }}"
        (home / "m.mfg").write_text(f'data "cuts.csv" {process} predict y {{ hidden 1  keep depth, heat }}', "utf-8")
        return mm2nn.build(home / "m.mfg", home / "out")[0].folder

    return folder


class Plant:
    """Sixteen cuts have had feedback under the first model, and a seventeenth only its prediction."""

    def __init__(self, home, built):
        self.folder, self._built = shutil.copytree(built("first"), home / "y"), built
        self.rows = [
            {"id": id, "arguments": row} for id, row in enumerate(cuts(17, 1)[["depth", "heat"]].to_dict("records"))
        ]
        with self._serving() as client:
            client.post("/openscoring/model/y/batch", json={"requests": self.rows})
        self.tell(*({"id": id, "measured": value} for id, value in enumerate(cuts(17, 1).Energy[:16])))

    def _serving(self):
        app = create_app(self.folder, token="secret")
        return TestClient(app, "http://localhost", headers={"Authorization": "Bearer secret"})

    def tell(self, *rows):
        with self._serving() as client:
            reply = client.patch("/feedback/y", json={"rows": rows}) if rows else client.get("/feedback/y")
        return reply.raise_for_status().json()

    def downgrade(self):
        with closing(sqlite3.connect(store.path_of(self.folder))) as database:
            database.executescript(FORMAT_1)

    def rebuild(self, name):
        """As a build over it would, or one of the first release, which migrated no store."""
        lineage = lineage_at(self.folder)
        shutil.copytree(self._built(name), self.folder, dirs_exist_ok=True)
        (self.folder / "summary.json").write_text(json.dumps(summary_of(self.folder) | {"lineage": lineage}))

    def to_learn(self):
        kept = Archive.read(self.folder, Summary.read(self.folder)).dataset
        table = load_feedback(self.folder, kept.query, kept.table, 0)[0].table
        return table[["depth", "heat", "y"]].to_numpy()


@pytest.fixture
def plant(tmp_path, built):
    return Plant(tmp_path, built)


def expected(name):
    table = cuts(17, 1, MODELS[name][3] if name != "again" else {})
    return table[["depth", "heat", "Energy"]].to_numpy() / [1, 1, 1000 if name == "kJ by heading" else 1]


@pytest.mark.parametrize("name", ["kJ", "kJ by heading", "inputs", "relabelled"])
def test_feedback_is_learned_in_the_units_of_today(plant, name):
    plant.rebuild(name)
    found = plant.tell({"id": 16, "measured": cuts(17, 1).Energy[16]})  # in the unit of its prediction
    assert (found["unlearned"], found["live_error"]) == (17, None)
    assert plant.to_learn() == pytest.approx(expected(name))


def test_learning_after_a_change_of_unit_gives_a_good_version(plant):
    plant.rebuild("kJ")
    learned = mm2nn.learn(plant.folder)
    assert learned.summary["validation"]["rmse"] < 0.2
    assert mm2nn.load(learned.folder).predict_row({"depth": 1.5, "heat": 30})["predicted_y"] == pytest.approx(9, 0.02)


@pytest.mark.parametrize(("name", "unlearned"), [("power", 0), ("other column", 16), ("other input", 16)])
def test_feedback_on_another_quantity_is_kept_and_not_learned(plant, name, unlearned):
    plant.rebuild(name)
    assert plant.tell()["unlearned"] == unlearned
    with pytest.raises(mm2nn.InputError, match="16 rows left out"):
        mm2nn.learn(plant.folder)
    plant.rebuild("again")
    assert plant.to_learn() == pytest.approx(expected("first")[:16])


@pytest.mark.parametrize("is_of_format_1", [False, True])
def test_a_row_sent_again_with_its_arguments_is_amended_in_either_unit(plant, is_of_format_1):
    if is_of_format_1:
        plant.downgrade()
    plant.rebuild("kJ")
    plant.tell(plant.rows[0] | {"measured": cuts(17, 1).Energy[0]}, plant.rows[1] | {"measured": 9.5})
    assert plant.tell()["unlearned"] == 16
    values = plant.to_learn()[:, 2]
    in_turn = np.where(np.arange(16) == 1, 9.5, expected("kJ")[:16, 2])  # an amended row keeps its prediction's place
    assert values == pytest.approx([9.5] if is_of_format_1 else in_turn)


def test_a_build_notes_the_units_of_a_store_of_format_1_before_it_replaces_the_model(plant, built):
    plant.downgrade()
    mm2nn.build(built("kJ").parents[1] / "m.mfg", plant.folder.parent)
    assert plant.to_learn() == pytest.approx(expected("kJ")[:16])


@pytest.mark.parametrize("name", ["again", "kJ", "inputs", "other column"])
def test_rows_of_format_1_whose_model_is_gone_are_learned_only_if_they_fit(plant, name):
    plant.downgrade()
    plant.rebuild(name)
    if name == "again":
        assert plant.to_learn() == pytest.approx(expected("first")[:16])
    else:
        with pytest.raises(mm2nn.InputError, match="16 rows left out"):
            plant.to_learn()


def test_a_migration_that_fails_leaves_the_store_as_it_was(plant, monkeypatch):
    def stopped(_):
        raise KeyboardInterrupt

    plant.downgrade()
    before = store.path_of(plant.folder).read_bytes()
    monkeypatch.setattr(store.format_1, "read_signatures", stopped)
    with pytest.raises(KeyboardInterrupt):
        plant.to_learn()
    assert store.path_of(plant.folder).read_bytes() == before
