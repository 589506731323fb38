"""The shape of a table chooses the analysis, and each draft passes `check` as it stands."""

import json
import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.signal import lfilter

import mm2nn
from mm2nn.analyses.registry import analysis_of
from mm2nn.language import declared_variables, read_model

ROWS = 480
STEP = np.arange(ROWS)
NOISE = np.random.default_rng(0).normal(size=(ROWS, 40)).round(3)
DRIFT = lfilter([1], [1, -0.9], NOISE, axis=0).round(3)
STAMPS = pd.date_range("2024-03-01", periods=ROWS, freq="min")
LOG = pd.DataFrame({"Stamp": STAMPS, "flow": DRIFT[:, 0], "heat": DRIFT[:, 1], "purity": DRIFT[:, 2]})
HISTORY = LOG.assign(Stamp=STEP % 40, Lot=100 + STEP // 40).rename(columns={"Stamp": "t"})
LAB = pd.DataFrame({"Charge": 100 + np.arange(12), "assay": NOISE[:12, 3], "water": NOISE[:12, 4]})
CURVES = pd.DataFrame((np.sin(np.arange(30) / 5) * (3 + NOISE[:60, :1]) + NOISE[:60, 10:] / 20).round(3))
LONG = LOG.melt("Stamp", var_name="Tag", value_name="Value")
PARTS = pd.DataFrame(NOISE[:, :3], columns=["a", "b", "y"])


@pytest.fixture
def drafted(tmp_path):
    """The statement and the settings in force, and what each variable is declared as."""

    def drafted(*tables, header=True, **options):
        paths = [
            tmp_path / f"{number}.csv" if isinstance(one, pd.DataFrame) else tmp_path / one
            for number, one in enumerate(tables)
        ]
        for table, path in zip(tables, paths, strict=True):
            if isinstance(table, pd.DataFrame):
                table.to_csv(path, index=False, header=header)
        (model := tmp_path / "draft.mfg").unlink(missing_ok=True)
        text = mm2nn.init(paths[0], output=model, join=paths[1] if paths[1:] else None, **options)
        checked = read_model(model)
        (statement,) = checked.analyses
        analysis_of(statement).prepare(checked, statement, 0)
        lines = {re.sub(r" +//.*", "", line).strip() for line in text.splitlines()}
        return lines, {one.name: one.eClass.name for one in declared_variables(checked.root)}

    return drafted


@pytest.mark.parametrize(
    ("tables", "options", "expected"),
    [
        ([LOG], {}, ["anomalies watch", 'time "Stamp"', "signal purity"]),
        ([LOG.drop(columns="Stamp")], {}, ["anomalies watch", "rate 1 Hz"]),
        ([LOG.assign(Fault=(STEP % 200 > 180) * 1)], {}, ["anomalies watch", 'where column("Fault") == 0']),
        ([LOG.assign(meter=np.cumsum(np.abs(NOISE[:, 5])))], {}, ["counter meter"]),
        ([LOG.assign(Stamp=STEP * 3).rename(columns={"Stamp": "minute"})], {}, ['time "minute" [min]']),
        ([LOG], {"metric": "purity"}, ["predict purity", 'time "Stamp"', "signal flow"]),
        ([LOG], {"metric": "purity", "analysis": "predict"}, ['order by "Stamp"', "parameter flow"]),
        ([LOG.assign(Shot=STEP + 70)], {"metric": "purity"}, ['order by "Stamp"', "parameter flow"]),
        ([PARTS.assign(Stamp=STAMPS)], {"metric": "y"}, ['order by "Stamp"', "parameter a"]),
        (
            [LOG, pd.DataFrame({"Taken": STAMPS[5::20], "assay": NOISE[:24, 3]})],
            {},
            ['join "1.csv" on "Stamp" before "Taken"', "predict assay", "signal flow"],
        ),
        (
            [LOG.assign(Schritt=np.array([10, 20, 35, 40])[STEP // 4 % 4])],
            {},
            ["automaton sequence", 'state schritt from "Schritt"'],
        ),
        ([LOG.assign(x=np.array([10, 20, 35, 40])[STEP // 4 % 4])], {}, ["automaton sequence", "state x"]),
        ([LOG.assign(x=(DRIFT[:, 9] / 4).round())], {}, ["anomalies watch"]),
        ([LOG[["Stamp"]].assign(force=np.sin(STEP / 4) + NOISE[:, 0] / 9)], {}, ["cycles shapes of force"]),
        ([HISTORY[["Lot", "flow"]]], {}, ["cycles shapes of flow", 'batch "Lot"']),
        ([HISTORY.assign(Stage=STEP % 40 // 15)], {}, ["batches review", 'batch "Lot"', 'phase "Stage"', 'time "t"']),
        ([HISTORY.rename(columns={"Lot": "Los"})], {}, ["batches review", 'batch "Los"']),
        ([HISTORY.assign(Product=STEP // 40 % 2)], {}, ["batches review { compare by product }"]),
        ([HISTORY, LAB], {}, ['join "1.csv" on "Lot" = "Charge"', "metric assay", "metric water"]),
        ([LAB, HISTORY], {"metric": "assay"}, ['join "0.csv" on "Lot" = "Charge"', "batches review"]),
        (
            [HISTORY.assign(fit=STEP // 40 % 3)],
            {"metric": "fit"},
            ["classify fit from flow, heat, purity", 'batch "Lot"'],
        ),
        ([CURVES], {"header": False}, ["cycles shapes of curve", "signal curve from 1 .. 30"]),
        ([CURVES.assign(z=["ok", "worn"] * 30)], {"header": False}, ["classify column_31 from curve"]),
        (
            [CURVES.assign(z=[-1, 1] * 30)],
            {"header": False},
            ["classify column_31 from curve", "signal curve from 1 .. 30"],
        ),
        ([CURVES.add_prefix("F").assign(Result=["ok", "nok"] * 30)], {}, ["classify result from F"]),
        ([LONG], {"metric": "purity"}, ["predict purity", 'time "Stamp"', "signal flow"]),
        (
            [LOG.assign(Stamp=45000 + STEP / 24).rename(columns={"Stamp": "Time"})],
            {},
            ["anomalies watch", 'time "Time"'],
        ),
        ([PARTS.assign(Date=45000 + STEP // 9)], {"metric": "y"}, ['order by "Date"']),
        ([PARTS.assign(x=[f"00:00:{10 + at * 7 % 40}" for at in STEP])], {"metric": "y"}, ["parameter x [s]"]),
        (
            [PARTS.assign(Cure=[f"{at // 60}:{at % 60:02}:00" for at in STEP])],
            {"metric": "y"},
            ['parameter cure [s] from "Cure"'],
        ),
        ([PARTS.assign(Lot=STEP // 10, y=(STEP % 300 == 5) * 1)], {"metric": "y"}, ["predict y", 'group by "Lot"']),
        ([PARTS.assign(y=STEP % 3 * 5)], {"metric": "y"}, ["metric y: category"]),
        ([PARTS.assign(Defects=STEP % 3)], {"metric": "Defects"}, ['metric defects from "Defects"']),
    ],
)
def test_the_shape_chooses(drafted, tables, options, expected):
    assert set(expected) <= drafted(*tables, **options)[0]


def test_spectra_and_tags_take_a_line_each(drafted):
    spectra = CURVES.set_axis(range(1100, 1160, 2), axis=1).assign(fat=NOISE[:60, 0] + NOISE[:60, 1] / 50)
    lines, variables = drafted(spectra, metric="fat")
    assert 'parameter columns from each "1100" .. "1158"' in lines
    assert len(variables) == 31
    tags = pd.DataFrame(DRIFT[:, :9]).add_prefix("TI ").assign(Stamp=STAMPS, **{"TI spare": 0})
    lines, variables = drafted(tags.drop(columns="TI spare"), metric="TI 3")
    assert 'signal ti from each "TI *"' in lines
    assert drafted(tags, metric="TI 3")[1] == variables
    assert sorted(variables.values()) == ["Metric"] + ["Signal"] * 8


@pytest.mark.parametrize(("order", "keep"), [(1, "last"), (-1, "first")])
def test_a_reset_counter_keeps_its_long_run_and_fellow_results_are_no_inputs(drafted, order, keep):
    shots = PARTS[:63].assign(Zyklus=[1, 2, 3, *range(1, 61)])[::order]
    lines, variables = drafted(
        shots, pd.DataFrame({"Part": range(1, 61), "w": NOISE[:60, 7], "h": NOISE[:60, 8]}), metric="w"
    )
    assert f'join "1.csv" on "Zyklus" = "Part" keep {keep}' in lines
    assert set(variables) == {"a", "b", "y", "w"}


def test_outcomes_beside_the_metric_are_no_inputs(drafted):
    runs = pd.DataFrame({"speed": STEP % 3, "feed": STEP % 4, "Ra": NOISE[:, 0], "Rz": NOISE[:, 1]})
    assert set(drafted(runs, metric="Ra")[1]) == {"speed", "feed", "Ra"}
    cavities = PARTS.assign(**{"Weight 1": NOISE[:, 5], "Weight 2": NOISE[:, 6]})
    assert set(drafted(cavities, metric="Weight 2")[1]) == {"a", "b", "y", "weight_2"}


def test_each_drive_gets_an_automaton(drafted):
    left, right = (
        {"left ctrl": STEP // 4 % 2, "left load": DRIFT[:, 0]},
        {"right ctrl": STEP // 7 % 3, "right load": DRIFT[:, 1]},
    )
    lines, variables = drafted(LOG[["Stamp", "purity"]].assign(**left, **right))
    assert {"equipment left {", "equipment right {", "automaton sequence"} <= lines
    assert variables == {"left_ctrl": "State", "left_load": "Signal", "right_ctrl": "State", "right_load": "Signal"}


def test_curves_in_json(drafted, tmp_path):
    def steps(run):
        halves = np.arange(20).reshape(2, 10)
        return [{"time values": (half / 10).tolist(), "torque": DRIFT[half, run].tolist()} for half in halves]

    runs = [{"cycle": 7 + run, "result": ["OK", "NOK"][run % 2], "steps": steps(run)} for run in range(12)]
    (tmp_path / "runs.json").write_text(json.dumps(runs))
    assert {'batch "cycle"', 'time "time values"', "classify result from torque"} <= drafted("runs.json")[0]


def test_a_query(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "plant.db")) as database:
        LOG.to_sql("log", database, index=False)
    monkeypatch.setenv("PLANT", f"sqlite:///{tmp_path / 'plant.db'}")
    mm2nn.init("SELECT * FROM log", output=tmp_path / "draft.mfg", database_env="PLANT")
    assert read_model(tmp_path / "draft.mfg").datasets["watch"].table.flow.tolist() == LOG.flow.tolist()


def test_files_that_number_their_headings_are_recordings_of_a_class(drafted, tmp_path):
    for number in range(4):
        signals = {f"X{number + 97:03}_drive": DRIFT[:, number], f"X{number + 97:03}_fan": DRIFT[:, number + 4]}
        savemat(tmp_path / f"{['good', 'worn'][number % 2]}_{number}.mat", signals)
    assert {"classify health from drive, fan { window 32 }", "signal fan from 2"} <= drafted("{health}_*.mat")[0]


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ([PARTS], {}, "say what to predict with `--metric`"),
        ([PARTS.assign(Lot=STEP // 10)], {}, "say what to predict with `--metric`"),
        ([PARTS], {"analysis": "batches"}, "batches needs a column that names"),
        ([LOG], {"analysis": "soft-sensor"}, "needs a column to predict"),
        ([LOG], {"analysis": "anomaly"}, 'did you mean "anomalies"'),
        ([LONG], {"metric": "Value"}, 'no column "Value"; it has "Stamp"'),
        (
            [PARTS.reset_index().melt("index", var_name="Feature")],
            {"metric": "a"},
            'is a value in the column "Feature"',
        ),
        ([PARTS, LAB], {"metric": "assay"}, "share no column"),
        ([PARTS, PARTS], {"metric": "y"}, "have the same columns"),
    ],
)
def test_refusals(drafted, tables, options, message):
    with pytest.raises(mm2nn.InputError, match=message):
        drafted(*tables, **options)
