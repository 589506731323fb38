"""A draft pairs the right rows, keeps the settings, and leaves out what is known only afterwards."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import mm2nn
from mm2nn.ir.predictor import Metric
from mm2nn.language import read_model
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.leakage import telling_gaps

ROW = np.arange(120)
NOISE = np.random.default_rng(0).normal(size=(120, 8)).round(3)
Y = (20 + NOISE[:, 0] + NOISE[:, 1]).round(3)
PARTS = pd.DataFrame({"a": NOISE[:, 0], "b": NOISE[:, 2], "y": Y})
SHOTS = PARTS.assign(Shot=5001 + ROW, Lot=[f"L{at // 20}" for at in ROW], Part=ROW % 20 + 1, truth=Y)
IS_BAD, MADE = Y > 21, 40 + ROW * 31 % 97


@pytest.fixture
def draft(tmp_path):
    def draft(table, metric=None, lab=None, **options):
        table.to_csv(tmp_path / "data.csv", index=False)
        if lab is not None:
            lab.to_csv(options.setdefault("join", tmp_path / "lab.csv"), index=False)
        return mm2nn.init(tmp_path / "data.csv", metric, tmp_path / "draft.mfg", **options)

    return draft


def declared(text):
    """The inputs in force, and whether each is to be checked."""
    lines = re.findall(r"(?m)^ +(?:parameter|signal) (\w+)(.*)", text)
    return {name: "check:" in rest for name, rest in lines}


def numbered(table):
    return table.assign(ID=np.arange(len(table)) + 1)


@pytest.mark.parametrize(
    ("own", "lab"),
    [
        (["ID", "Shot"], numbered(SHOTS[["Shot", "y"]][::3])),
        (["ID", "Shot"], numbered(SHOTS[["Shot", "y"]][::3].rename(columns={"Shot": "Cycle"}))),
        (["ID", "Shot"], numbered(SHOTS[["Shot", "y"]][::-1])),
        (["Shot"], SHOTS[["Shot", "y"]][::5].rename(columns={"Shot": "Zyklus"})),
        (["Lot", "Part"], SHOTS[["Lot", "Part", "y"]][::-1]),
        (["Lot", "Part"], SHOTS[["Lot", "Part", "y"]][::2].rename(columns={"Part": "Stück"})),
        (["Lot", "Shot"], SHOTS[["Lot", "Shot", "y"]][::3].rename(columns={"Shot": "Cycle"})),
    ],
)
def test_each_part_gets_its_own_measurement(draft, tmp_path, own, lab):
    draft(numbered(SHOTS)[[*own, "truth"]], "y", lab)
    table = read_model(tmp_path / "draft.mfg").datasets["y"].table.dropna()
    assert sorted(table.y) == sorted(lab.y)
    assert table.y.tolist() == table.truth.tolist()


@pytest.mark.parametrize(
    ("own", "lab", "message"),
    [
        (["ID"], numbered(PARTS[["y"]][::3]), "may just count the rows"),
        (["ID", "Shot"], numbered(PARTS[["y"]].assign(Shot=9001 + ROW)), 'another on "Shot"'),
        (["Sample", "Shot"], SHOTS[["Shot", "y"]].assign(Sample=900 - ROW), "in another on"),
    ],
)
def test_a_doubtful_key_stops_the_draft(draft, own, lab, message):
    with pytest.raises(mm2nn.InputError, match=message):
        draft(numbered(SHOTS).assign(Sample=781 + ROW)[[*own, "a"]], "y", lab)


@pytest.mark.parametrize(
    ("table", "metric", "others"),
    [
        (PARTS.assign(y=np.where(IS_BAD, "bad", "good"), z=np.where(IS_BAD & (ROW % 4 > 0), ROW, np.nan)), "y", {}),
        (PARTS.assign(z=np.where(IS_BAD, NOISE[:, 5], np.nan)), "y", {}),
        (PARTS.assign(z=np.where(abs(Y - 20) > 1.5, "B", "A")), "y", {}),
        (PARTS.assign(z=np.where(NOISE[:, 5] > 1, "NIO", "IO")), "y", {}),
        (PARTS.assign(z=abs(Y - 20)), "y", {}),
        (PARTS.assign(made=MADE, scrap=ROW * 5 % 37, y=ROW * 5 % 37 / MADE), "y", {"made": True}),
        (PARTS.rename(columns={"y": "Dim 2"}).assign(**{"Dim 1": NOISE[:, 5]}), "Dim 2", {}),
        (PARTS[["a", "b"]].assign(Ra=Y + NOISE[:, 5] / 2, Rq=Y + NOISE[:, 6] / 2, Rz=Y, Sm=NOISE[:, 7]), "Rz", {}),
        (PARTS.assign(iron=NOISE[:, 5] / 2 - Y), "y", {"iron": True}),
        (PARTS.assign(**{"L (mm)": 2 ** (ROW % 5)}, y=2 ** (ROW % 5) + Y / 9), "y", {"L": True}),
        (PARTS.add((ROW == 7) * 8_000, axis=0), "y", {}),
        (PARTS.assign(Temp=200 + ROW), "y", {"temp": False}),
        (PARTS.assign(Tavba=24101 + ROW // 4), "y", {}),
    ],
)
def test_what_stays_an_input(draft, table, metric, others):
    assert declared(draft(table, metric)) == {"a": False, "b": False, **others}


def test_the_build_knows_an_input_whose_gaps_tell():
    table = pd.DataFrame({"y": np.where(IS_BAD, "scrap", "good")}).assign(
        defect=pd.Series("burn", ROW).where(IS_BAD), size=PARTS.a.mask(IS_BAD), spotty=PARTS.a.mask(ROW % 3 == 0)
    )
    rows = Rows(table, Metric("y", "", levels=("good", "scrap")), ROW)
    assert telling_gaps(rows, table.columns[1:]) == pytest.approx({"defect": 1, "size": 1})


def test_a_clock_in_any_language(draft):
    text = draft(PARTS.assign(Vsazka=[f"C{at // 20}" for at in ROW], **{"Čas [min]": ROW % 20 * 4}))
    assert 'batch "Vsazka"' in text
    assert 'time "Čas [min]"' in text


@pytest.mark.parametrize("heading", ["", "Time"])
def test_a_lone_series(draft, heading):
    table = pd.DataFrame({heading: pd.date_range("2024-01-01", periods=120), "co2": np.sin(ROW / 2)})
    assert "cycles shapes of co2" in draft(table, "co2" if heading else None, analysis="cycles")


def test_ids_counters_and_verdicts_of_curves_are_no_variables(tmp_path):
    def run(at):
        points = [{"force": value} for value in NOISE[at : at + 10, 0]]
        return {"dmc": f"T{at}", "Urteil": ["IO", "NIO"][at % 2], "quality code": at % 2, "curve": points}

    (tmp_path / "press.json").write_text(json.dumps(list(map(run, range(12)))))
    text = mm2nn.init(tmp_path / "press.json", analysis="batches")
    assert (set(declared(text)), text.splitlines()[-1]) == ({"force"}, "batches review")


def test_a_slower_channel_is_named(tmp_path):
    nptdms = pytest.importorskip("nptdms")
    with nptdms.TdmsWriter(tmp_path / "run.tdms") as file:
        channels = {"a": NOISE[:, 0], "b": NOISE[:, 1], "Slow": NOISE[:9, 2]}
        file.write_segment([nptdms.ChannelObject("G", name, values.copy()) for name, values in channels.items()])
    assert 'leaves out "Slow"' in mm2nn.init(tmp_path / "run.tdms", analysis="anomalies")


def test_the_line_that_joins_several_flags_gives_their_outcome(tmp_path):
    kinds = np.arange(60) % 3
    table = pd.DataFrame({"width": kinds + np.random.default_rng(0).normal(0, 0.1, 60)})
    flags = {name: (kinds == place) * 1 for place, name in enumerate(("dent", "stain", "crack"))}
    table.assign(**flags).to_csv(tmp_path / "rows.csv", index=False)
    draft = mm2nn.init(tmp_path / "rows.csv", "stain", tmp_path / "m.mfg").replace(
        "// metric outcome", "metric outcome"
    )
    (tmp_path / "m.mfg").write_text(draft.replace("predict stain", "predict outcome"), "utf-8")
    assert read_model(tmp_path / "m.mfg").datasets["outcome"].table.outcome[:3].tolist() == list(flags)
