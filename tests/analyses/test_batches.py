import runpy
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import sqlalchemy

import mm2nn
from mm2nn.analyses.batches.dataset import load_batches
from mm2nn.analyses.batches.job import prepare_job
from mm2nn.analyses.batches.train.review import review_batches
from mm2nn.data import portions
from mm2nn.language import read_model
from mm2nn.scoring.feeder import Feeder
from mm2nn.scoring.sampler import Tally
from mm2nn.scoring.score_recordings import replay, score_recordings
from mm2nn.scoring.sql_output import store_findings
from mm2nn.scoring.watcher import open_watcher
from support import ROOT, Forgetful, charts, run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]
SIMULATION = runpy.run_path(str(ROOT / "samples/reactor/simulate.py"))
SAMPLES, LAB, FAULTS = SIMULATION["plant"](60, seed=3)
NEW, _, NEW_FAULTS = SIMULATION["plant"](10, seed=2, faulty=0.2, prefix="N")
KEYS = 'batch "batch" phase "phase" time "time"'
PROCESS = "signal temperature [°C] signal pressure signal feed signal torque signal level parameter assay"


def model(folder, samples=SAMPLES, settings='compare by "product"', data="plant.csv", keys=KEYS, process=PROCESS):
    if samples is not None:
        samples.to_csv(folder / data, index=False)
    path = folder / "model.mfg"
    path.write_text(f'data "{data}" {{ {keys} }} process P {{ {process} }} batches review {{ {settings} }}', "utf-8")
    return path


def read(path):
    checked = read_model(path, None)
    job = prepare_job(checked, checked.analyses[0], 0)
    return job, load_batches(job)


def verdicts(result, source):
    lines = [line for line in mm2nn.monitor(result, source) if line["kind"] == "prediction"]
    return pd.DataFrame(lines).set_index("batch")[["anomaly_score", "anomalous", "reason", "running", "status"]]


@pytest.fixture(scope="module")
@charts(printed=True)
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reactor")
    NEW.to_csv(folder / "new.csv", index=False)
    return mm2nn.build(model(folder, SAMPLES.replace({"batch": {FAULTS[FAULTS != ""].index[0]: "<b>"}})), folder)[
        0
    ].folder


def test_each_fault_is_found_and_placed(result):
    sheet = pd.read_csv(result / "batches.csv")
    assert list(sheet.columns[:5]) == ["batch", "cluster", "anomaly_score", "anomalous", "reason"]
    assert sheet["anomalous"][FAULTS.to_numpy() == ""].sum() <= 2
    for fault, reason in zip(FAULTS, sheet["reason"], strict=True):
        if fault:
            sensor, phase = SIMULATION["FAULTS"][fault]
            assert any(
                part.startswith(sensor or "duration") and f"phase {phase}" in part for part in reason.split("; ")
            )
    page = (result / "report.html").read_text("utf-8")
    assert "&lt;b&gt;" in page and "<b>" not in page


def test_products_are_found_when_none_is_declared(tmp_path):
    review = review_batches(*read(model(tmp_path, settings="")))
    assert (review.groups == review.groups[0]).tolist() == list(SAMPLES.groupby("batch")["product"].first() == "resin")
    assert review.anomalous[FAULTS != ""].all()


def test_a_rare_product_is_pooled_and_a_lone_one_is_not_judged(tmp_path):
    samples = SAMPLES.copy()
    rare = samples["batch"].isin(FAULTS[:15][FAULTS == ""].index[:5])
    samples.loc[rare, "product"], samples.loc[rare, "torque"] = "rare", samples["torque"][rare] + 30
    samples.loc[samples["batch"] == "B060", "product"] = "lone"
    review = review_batches(*read(model(tmp_path, samples)))
    scores = review.scores[review.groups == review.model.groups.index("rare")]
    assert len(scores) == 5 and (scores > 0.2).all() and np.median(scores) < 1
    assert review.reasons[-1] == [("", "too few peers")] and not review.anomalous[-1]


@pytest.mark.parametrize("saved", ["shuffled", "newest first", "files", "scattered", "portions", "fewer"])
def test_features_do_not_depend_on_how_the_rows_are_saved(tmp_path, monkeypatch, saved):
    clean = read(model(tmp_path))[1]
    if saved in ("files", "scattered"):
        for number, part in SAMPLES.groupby(SAMPLES.index // 1_000 if saved == "files" else SAMPLES.index // 70 % 4):
            part.to_csv(tmp_path / f"part{number}.csv", index=False)
        path = model(tmp_path, None, data="part*.csv")
    elif saved == "portions":
        monkeypatch.setattr(portions, "VALUES_IN_A_PORTION", 1)
        monkeypatch.setattr("mm2nn.data.formats.limits.VALUES_AT_ONCE", 8_000)
        SAMPLES.to_parquet(tmp_path / "plant.parquet")
        path = model(tmp_path, None, data="plant.parquet")
    else:
        tables = {"shuffled": SAMPLES.sample(frac=1, random_state=0), "newest first": SAMPLES[::-1]}
        path = model(tmp_path, tables.get(saved, SAMPLES[SAMPLES["batch"] <= "B010"]))
    found = read(path)[1]
    count = 10 if saved == "fewer" else 60
    assert found.names == clean.names[:count]
    np.testing.assert_allclose(found.values, clean.values[:count], atol=1e-9)
    assert saved != "portions" or len(list(found.reader._datasets())) > 3


def test_a_batch_with_no_lab_result_stays(tmp_path):
    LAB[20:][::-1].to_csv(tmp_path / "lab.csv", index=False)
    for name, part in SAMPLES.groupby(SAMPLES["batch"] > "B010"):
        part.to_csv(tmp_path / f"part{name}.csv", index=False)
    keys = f'{KEYS} join "lab.csv" on "batch"'
    batches = read(model(tmp_path, None, data="part*.csv", keys=keys, process=f"{PROCESS} metric purity"))[1]
    np.testing.assert_array_equal(batches.facts["purity"], LAB["purity"].where(LAB.index >= 20))


@pytest.mark.parametrize("detector", ["pca", "forest"])
def test_a_batch_is_judged_with_no_phases_and_no_time(tmp_path, detector):
    path = model(tmp_path, settings=f'detector {detector} compare by "product" false alarms 2%', keys='batch "batch"')
    folder = mm2nn.build(path, tmp_path)[0].folder
    wild = NEW["batch"] == "N005"
    NEW.assign(**{name: NEW[name] * (1 + wild) for name in NEW.columns[3:8]}).to_csv(tmp_path / "new.csv", index=False)
    found = verdicts(folder, tmp_path / "new.csv")
    assert found["anomaly_score"].idxmax() == "N005" and found["anomalous"]["N005"]


def test_new_batches_are_judged_and_warned_of_early(result):
    lines = pd.DataFrame(mm2nn.monitor(result, result.parent / "new.csv"))
    faulty = list(NEW_FAULTS[NEW_FAULTS != ""].index)
    by_kind = {kind: own.set_index("batch") for kind, own in lines.groupby("kind")}
    assert list(by_kind["prediction"].index) == list(NEW_FAULTS.index)
    assert list(by_kind["anomalous_batch"].index) == list(by_kind["batch_astray"].index) == faulty
    assert (by_kind["batch_astray"]["time"] < by_kind["anomalous_batch"]["time"]).all()


@pytest.mark.parametrize("samples", [3, 15, 45, 75])
def test_a_running_batch_is_not_blamed_for_what_is_to_come(result, tmp_path, samples):
    NEW[NEW["batch"] == "N002"][:samples].to_csv(tmp_path / "new.csv", index=False)
    assert verdicts(result, tmp_path / "new.csv")["status"].tolist() == ["running"]


def test_new_batches_may_span_files_or_run_side_by_side(result, tmp_path):
    expected = verdicts(result, result.parent / "new.csv")
    for number, part in NEW.groupby(NEW.index // 333):
        part.to_csv(tmp_path / f"part{number}.csv", index=False)
    pd.testing.assert_frame_equal(verdicts(result, tmp_path / "part*.csv"), expected)
    order = np.lexsort([NEW.groupby("batch").cumcount(), NEW["batch"].str[1:].astype(int) // 2])
    NEW.iloc[order].to_csv(tmp_path / "both.csv", index=False)
    pd.testing.assert_frame_equal(verdicts(result, tmp_path / "both.csv").sort_index(), expected)


def test_a_watcher_goes_on_from_its_memory(result):
    source = result.parent / "new.csv"
    assert list(replay(str(source), Feeder(Forgetful(result, lambda rows: np.array_split(rows, 23)), Tally()))) == list(
        mm2nn.monitor(result, source)
    )


def test_what_training_never_saw_is_named(result, tmp_path):
    odd = NEW[NEW["batch"].isin(["N002", "N004", "N005", "N006"])].copy()
    odd.loc[odd["batch"] == "N006", "torque"] = np.nan
    odd.loc[odd["batch"] == "N002", "product"] = "varnish"
    odd.loc[odd.index[odd["batch"] == "N004"][-2:], "phase"] = "rework"
    odd[(odd["batch"] != "N005") | (odd["phase"] != "cool")].to_csv(tmp_path / "new.csv", index=False)
    reasons = verdicts(result, tmp_path / "new.csv")["reason"]
    assert reasons["N006"] == "no readings of torque"
    assert reasons["N002"] == "too few peers"
    assert "phase rework never occurred" in reasons["N004"] and "phase cool is absent" in reasons["N005"]


def test_verdicts_are_written_to_a_table_once_each(result, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANT_DB", f"sqlite:///{tmp_path}/plant.db")
    NEW[:-40].to_csv(tmp_path / "early.csv", index=False)
    for source, running in ((tmp_path / "early.csv", 1), (result.parent / "new.csv", 0)):
        assert run("score", result, source, "--write-to", "PLANT_DB", "verdicts").returncode == 0
        with closing(sqlite3.connect(tmp_path / "plant.db")) as database:
            totals = database.execute("select count(*), sum(anomalous), sum(running) from verdicts").fetchone()
        assert totals == (10, 2, running)


def test_postgres_takes_text_in_columns_that_the_first_batch_left_empty(postgres, monkeypatch):
    monkeypatch.setenv("PLANT_DB", postgres)
    known = {"predicted_after": "the end", "predicted_grade": "A", "predicted_purity": 98.5, "lower_purity": 97.5}
    rows = [{"batch": "1", "status": "running", **dict.fromkeys(known)}, {"batch": "2", "status": "ok", **known}]
    list(store_findings([{"kind": "prediction", **row} for row in rows], "PLANT_DB", "verdicts"))
    with sqlalchemy.create_engine(postgres, poolclass=sqlalchemy.NullPool).connect() as connection:
        assert connection.exec_driver_sql("select * from verdicts order by batch").mappings().all() == rows


@pytest.mark.parametrize(("missing", "ended"), [(0, ["N001"]), (60, [])])
def test_silence_ends_only_a_batch_that_looks_whole(result, tmp_path, missing, ended):
    batch = NEW[NEW["batch"] == "N001"]
    batch[: len(batch) - missing].to_csv(tmp_path / "one.csv", index=False)
    live = open_watcher(result)
    live.finish = list
    list(replay(str(tmp_path / "one.csv"), Feeder(live, Tally())))
    assert live.idle(0.001) == []
    assert [one.details["batch"] for one in live.idle(1e6) if one.kind == "prediction"] == ended


def test_a_database_that_fails_keeps_its_address_to_itself(result, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANT_DB", f"sqlite:///{tmp_path}/secret/plant.db")
    with pytest.raises(mm2nn.InputError, match="cannot open the database in PLANT_DB") as caught:
        list(mm2nn.monitor(result, result.parent / "new.csv", write_to=("PLANT_DB", "verdicts")))
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"keys": 'time "time"'}, "needs the batch of each row"),
        ({"process": "parameter assay"}, "at least one `signal`"),
        ({"settings": "false alarms 5"}, "0.0001% to 20%"),
        ({"settings": "detector forrest"}, 'did you mean "forest"'),
        ({"settings": 'compare by "produkt"'}, 'did you mean "product"'),
        ({"settings": 'compare by "batch"'}, "should name a product"),
        ({"samples": SAMPLES[:300]}, "takes 6 or more"),
        ({"keys": 'batch "batch" phase "time"'}, "over 100 phases"),
    ],
)
def test_a_faulty_model_is_told_why(tmp_path, change, message):
    with pytest.raises(mm2nn.InputError, match=message):
        mm2nn.build(model(tmp_path, **change), tmp_path)


def test_a_poor_recording_builds_and_its_flaws_are_told(tmp_path):
    samples = SAMPLES[SAMPLES["batch"] <= "B012"].assign(pressure=np.nan, feed=1.0)
    samples.loc[samples["batch"] == "B003", "torque"] = 40
    samples.loc[samples["batch"] == "B004", "level"] = np.nan
    samples = samples.drop(samples.index[samples["batch"] == "B005"][30:50])
    samples = samples.drop(samples.index[samples["batch"] == "B006"][1:])
    flaws = " ".join(mm2nn.build(model(tmp_path, samples), tmp_path)[0].summary["flaws"])
    for told in (
        "pressure has no readings in any",
        "torque is frozen in B003",
        "level has no readings in B004",
        "gap in B005",
    ):
        assert told in flaws


def test_tsfresh_adds_to_the_built_in_features_and_is_shipped(tmp_path, monkeypatch):
    pytest.importorskip("tsfresh")
    samples = SAMPLES[SAMPLES["batch"] <= "B006"]
    batches = read(model(tmp_path, samples, "features tsfresh minimal"))[1]
    table = pd.DataFrame(batches.values, columns=[one.name for one in batches.layout.features])
    for ours, theirs in (("mean", "mean"), ("spread", "standard_deviation")):
        np.testing.assert_allclose(
            table[f"torque {ours} in phase cool"], table[f"torque tsfresh__{theirs} in phase cool"]
        )
    monkeypatch.setenv("MM2NN_KB", str(tmp_path / "kb"))
    (built,) = mm2nn.build(tmp_path / "model.mfg", tmp_path / "out")
    assert "tsfresh==" in (mm2nn.package(built.folder).folder / "requirements.txt").read_text()


def test_new_batches_are_read_from_the_database_that_takes_their_verdicts(result, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANT_DB", f"sqlite:///{tmp_path}/plant.db")
    score_recordings(result, str(result.parent / "new.csv"), tmp_path / "file.csv")
    with closing(sqlite3.connect(tmp_path / "plant.db")) as database:
        pd.read_csv(result.parent / "new.csv").to_sql("samples", database, index=False)
        query = "SELECT * FROM samples WHERE batch != 'a://b'"
        score_recordings(result, query, tmp_path / "sql.csv", database="PLANT_DB", write_to=("PLANT_DB", "verdicts"))
        assert database.execute("select count(*) from verdicts").fetchone() == (10,)
    assert (tmp_path / "sql.csv").read_text() == (tmp_path / "file.csv").read_text()
