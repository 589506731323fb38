"""A DataFrame gives what its CSV file gives, and a model may be text."""

import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from lxml import html

import mm2nn
from mm2nn.data import Clock, DataError, Query, load
from mm2nn.data.formats import limits
from mm2nn.data.frames import Frame
from mm2nn.ir.program import Field, Program
from plants import uniform
from support import ROOT

LINE = "process P { parameter a [mm]  parameter tool: category  metric y [J] }  predict y { hidden 2 }"
STAMPS = pd.date_range("2026-10-25 01:30", periods=4, freq="30min", tz="Europe/Berlin")  # into the repeated hour
NUMBERS = {
    "floats": [0.1, np.nan, 1e-300, 1 / 3],
    "nullable": pd.array([1, None, 3, 2**53], "Int64"),
    "nullable floats": pd.array([1.5, None, 3, 4], "Float64"),
    "arrow": pd.array([1.5, None, 3, 4], "double[pyarrow]"),
    "narrow": np.array([1, 2, 3, 4.5], np.float16),
    "coded": pd.Categorical([10, 20, None, 10]),
    "sparse": pd.arrays.SparseArray([0.0, 0, 2.5, np.nan]),
    "mixed": [np.int64(1), "2.5", None, Decimal("0.1")],
    "with gaps of all kinds": [pd.NA, pd.NaT, 1.25, "n/a"],
    "empty": [None] * 4,
}
LEVELS = {
    "texts": ["01", None, " Ü", "a,b"],
    "objects": pd.Series(["a", np.nan, "b", "a"], dtype=object),
    "categorical": pd.Categorical(["b", None, "a", "b"], categories=["z", "b", "a"]),
    "coded": pd.Categorical([10, 20, None, 10]),
    "nullable": pd.array([1, None, 3, 1], "Int8"),
    "flags": [True, False, True, True],
    "nullable flags": pd.array([True, None, False, True], "boolean"),
    "flags with gaps": [True, None, False, np.nan],
    "bins": pd.cut([1, 2, 3, np.nan], 2),
    "days": [date(2026, 1, 2), None, date(2026, 1, 3), date(2026, 1, 2)],
    "zoned": STAMPS.where([True, False, True, True]),
    "zoned days": pd.date_range("2026-03-07", periods=4, tz="America/St_Johns"),
    "months": pd.period_range("2026-01", periods=4, freq="M"),
}


def read(data, *fields, **settings):
    return load(Query(Frame(data) if isinstance(data, pd.DataFrame) else str(data), Program(fields), **settings))


@pytest.mark.parametrize(
    ("kind", "name"), [*(("number", one) for one in NUMBERS), *(("category", one) for one in LEVELS)]
)
def test_a_column_of_any_type_reads_as_its_csv(kind, name, tmp_path):
    frame = pd.DataFrame({"row": range(4), "x": (NUMBERS if kind == "number" else LEVELS)[name]})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    field = Field("x", "x", kind)
    pd.testing.assert_frame_equal(read(frame, field).table, read(tmp_path / "rows.csv", field).table)


@pytest.mark.parametrize("stamps", [STAMPS, STAMPS.tz_convert(None), STAMPS.as_unit("ms") + pd.Timedelta("250ms")])
@pytest.mark.parametrize("name", ["Stamp", None])
def test_an_index_of_times_is_the_first_column(stamps, name, monkeypatch):
    monkeypatch.setattr(limits, "VALUES_AT_ONCE", 24)  # two blocks
    frame = pd.DataFrame({"x": [1.0, 2, 3, 4]}, index=stamps.rename(name))
    found = read(
        frame,
        Field("x", "x by position", position=2),
        time=Clock((name or "index",), format="%d.%m.%Y %H:%M" if name else ""),
    )
    assert found.times.seconds.tolist() == [one.timestamp() for one in stamps]
    assert (found.table.x.tolist(), found.origin.row.tolist()) == ([1, 2, 3, 4], [1, 2, 3, 4])
    assert list(frame.columns) == ["x"]


def test_durations_are_numbers_in_the_unit_that_is_asked_for():
    spans = pd.to_timedelta([90, None, 2 * 86_400], unit="s")
    frame = pd.DataFrame({"dwell": spans, "Cure (h)": spans}, index=pd.to_timedelta([0, 1, 30], unit="h"))
    found = read(
        frame, Field("dwell", "dwell", unit="min"), Field("cure", "Cure (h)", unit="h"), time=Clock(("index",))
    )
    np.testing.assert_allclose(found.table[["dwell", "cure"]], [[1.5, 0.025], [np.nan, np.nan], [2880, 48]])
    assert found.times.seconds.tolist() == [0, 3600, 108_000]


def test_labels_need_not_be_texts_and_a_decimal_comma_leaves_numbers_alone():
    frame = pd.DataFrame([[1.234, "1,5"], [2.0, 2.345]], index=[7, 3])
    found = read(frame, Field("a", "0"), Field("b", "b", position=2), reading={"decimal": ","})
    assert found.table.to_numpy().tolist() == [[1.234, 1.5], [2, 2.345]]
    frame.columns = pd.MultiIndex.from_tuples([("Barrel", "Temp"), ("Part", "Unnamed: 1_level_1")])
    assert read(frame, Field("a", "Barrel Temp")).columns == ("Barrel Temp", "Part")
    assert pickle.loads(pickle.dumps(Frame(frame))).table.equals(frame)  # noqa: S301  # as it reaches a worker


@pytest.mark.parametrize(
    ("frame", "check"),
    [
        (pd.DataFrame(), "no-rows"),
        (pd.DataFrame({"a": [], "tool": [], "y": []}), "no-rows"),
        (pd.DataFrame({"tool": ["x"], "y": [1]}), "absent-column"),
        (pd.DataFrame([[1, 2, "x", 1]], columns=["a", "a", "tool", "y"]), "ambiguous-column"),
        (pd.DataFrame({"a": [1, "two"], "tool": "x", "y": 1}), "text-in-number"),
    ],
)
def test_a_fault_in_a_frame_is_placed_in_the_text(frame, check):
    with pytest.raises(mm2nn.InputError) as refusal:
        mm2nn.check(LINE, frame)
    (fault,) = refusal.value.faults
    assert fault.check == check and "DataFrame" in fault.message
    assert check == "no-rows" or (fault.position.file, fault.position.line) == ("<model>", 1)


@pytest.mark.parametrize(("wanted", "heading"), [("Current", "cement"), ("Voltage", "age"), ("Speed", "feed")])
def test_a_column_that_only_shares_letters_is_not_suggested(wanted, heading):
    with pytest.raises(DataError) as refusal:
        read(pd.DataFrame({heading: [1], "y": 1}), Field("x", wanted))
    assert "did you mean" not in str(refusal.value) and heading in str(refusal.value)


def test_a_text_finds_its_files_from_the_working_folder_and_a_path_may_have_braces(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows(30).to_csv("rows.csv")
    (tmp_path / "{a}.mfg").write_text(text := f'data "rows.csv" {LINE}')
    assert mm2nn.check(text + "\n// long" * 1000) == mm2nn.check("{a}.mfg") == ["y"]
    with pytest.raises(TypeError):
        mm2nn.check(text, np.zeros((30, 3)))


def rows(count, seed=0):
    table, noise = uniform(count, ["a"], seed)
    table["tool"] = pd.Categorical(np.resize(["01", "<b>"], count))
    table["y"] = 3 * table.a + (table.tool == "01") + 0.1 * noise
    return table.set_axis(np.arange(count)[::-1] // 2)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return mm2nn.build(LINE, tmp_path_factory.mktemp("out"), data=rows(60))


def test_a_build_from_text_and_frame_is_that_from_files(built, tmp_path):
    rows(60).to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "model.mfg").write_text(LINE)
    (theirs,) = mm2nn.build(tmp_path / "model.mfg", tmp_path / "out", tmp_path / "rows.csv")
    for name in ("model.pmml", "model.pfa", "data.csv"):
        assert (built[0].folder / name).read_bytes() == (theirs.folder / name).read_bytes()
    drafts = [mm2nn.init(data, "y") for data in (rows(60), tmp_path / "rows.csv")]
    assert drafts[0].partition("process P")[2] == drafts[1].partition("process P")[2]
    assert mm2nn.check(drafts[0], rows(60)) == ["y"]
    assert mm2nn.learn(theirs, rows(60, seed=1), "replay").summary["rows"] == 60
    base = mm2nn.KnowledgeBase(tmp_path / "kb")
    entry = base.add(built[0])
    assert base.suggest(LINE, rows(40, seed=2))["y"].ranked[0].entry.id == entry.id


def test_a_scored_frame_keeps_its_index_and_its_columns(built, tmp_path):
    frame, model = rows(5, seed=3).assign(status="mine"), mm2nn.load(built[0])
    frame.to_csv(tmp_path / "new.csv", index=False)
    scored, from_file = model.score(frame), mm2nn.score(built, tmp_path / "new.csv")
    pd.testing.assert_frame_equal(scored.iloc[:, :4], frame.rename(columns={"status": "input_status"}))
    pd.testing.assert_frame_equal(scored.iloc[:, 4:], from_file.iloc[:, 4:].set_axis(frame.index))
    pd.testing.assert_frame_equal(
        mm2nn.score(built[0], frame.set_index("a")).iloc[:, 3:].set_axis(frame.index), scored.iloc[:, 4:]
    )
    with pytest.raises(mm2nn.InputError, match="2 results"):
        mm2nn.score(type(built)(built * 2), frame)
    for arguments in [
        (frame, frame.y),
        (frame.to_numpy(), frame.y.to_numpy()),
        (frame, [1.0] * 5),
        (frame.to_numpy(),),
    ]:
        with pytest.raises(TypeError):
            model.score(*arguments)


def test_frames_are_explained_and_compared_as_their_files(built, tmp_path):
    frames, paths = [rows(30, seed=1), rows(30, seed=2)], [tmp_path / "before.csv", tmp_path / "after.csv"]
    for frame, path in zip(frames, paths, strict=True):
        frame.to_csv(path, index=False)
    ours, theirs = (mm2nn.compare(built[0], *sides) for sides in (frames, paths))
    assert (ours.shift, ours.shares, ours.unexplained_interval) == (
        theirs.shift,
        theirs.shares,
        theirs.unexplained_interval,
    )
    ours, theirs = (mm2nn.score(built[0], sides[0], explain=True) for sides in (frames, paths))
    assert ours.effect_a.tolist() == theirs.effect_a.tolist() and ours.index.equals(frames[0].index)


def test_results_and_models_are_short_at_the_prompt_and_show_their_own_report(built, tmp_path):
    model = mm2nn.load(built[0])
    for shown in (built, built[0], model):
        assert len(repr(shown)) < 250 and "y" in repr(shown)
        frame = html.fromstring(shown._repr_html_())
        inner = html.fromstring(frame.get("srcdoc"))
        assert inner.text_content() == html.fromstring((built[0].folder / "report.html").read_bytes()).text_content()
        assert {link.partition("#")[0] for link in inner.xpath("//a/@href")} == {"about:srcdoc"}
        assert frame.get("sandbox") == "allow-scripts"
    assert mm2nn.load(built[0].folder / "model.pmml")._repr_html_() is None
    (tmp_path / "report.html").write_text("of a later build")
    assert mm2nn.Built(tmp_path, built[0].summary, "")._repr_html_() is None


@pytest.mark.slow
def test_a_soft_sensor_takes_its_log_and_its_lab_as_frames(column):
    log, lab = (ROOT / f"samples/column/new_{name}.csv" for name in ("log", "lab"))
    frames = [pd.read_csv(path, index_col=0, parse_dates=True) for path in (log, lab)]
    ours, theirs = mm2nn.score(column, frames[0], lab=frames[1]), mm2nn.score(column, log, lab=lab)
    assert ours.index.equals(frames[0].index) and len(repr(mm2nn.load(column).stream())) < 250
    np.testing.assert_allclose(ours.predicted_butane, theirs.predicted_butane, rtol=1e-12)
    assert not ours.predicted_butane.equals(mm2nn.score(column, frames[0]).predicted_butane)


def test_a_joined_file_stays_where_the_model_says(tmp_path):
    table = rows(30).assign(part=range(30))
    table[["part", "y"]].to_csv(tmp_path / "lab.csv", index=False)
    (tmp_path / "model.mfg").write_text(f'data "gone.csv" {{ join "lab.csv" on "part" }} {LINE}')
    assert mm2nn.check(tmp_path / "model.mfg", table.drop(columns="y")) == ["y"]


@pytest.mark.parametrize("every", ["", "every 2 min"])
def test_a_frame_of_tags_or_for_periods_is_put_together_as_its_file(every, tmp_path):
    wide = rows(48).drop(columns="tool").set_axis(pd.date_range("2026-03-01", periods=48, freq="min", name="Stamp"))
    frame = wide if every else wide.melt(var_name="Tag", value_name="Value", ignore_index=False)
    frame.to_csv(tmp_path / "rows.csv")
    text = f'data "none" {{ time "Stamp" {every} }} process P {{ parameter a  metric y }} predict y using linear'
    (built,) = mm2nn.build(text, tmp_path, frame)
    scored = mm2nn.score(built, frame)
    assert len(scored) == built.summary["rows"] == (24 if every else 48)
    pd.testing.assert_frame_equal(scored, mm2nn.score(built, tmp_path / "rows.csv"))


def recordings():
    random, lot = np.random.default_rng(0), np.repeat(np.arange(12), 32)
    wave = np.sin(np.arange(len(lot)) * (0.3 + lot % 2)) + random.normal(0, 0.05, len(lot))
    log = pd.DataFrame({"lot": lot, "x": wave, "health": np.where(lot % 2, "bad", "good")})
    log.index = pd.date_range("2026-03-01", periods=len(log), freq="s", tz="UTC", name="Stamp")
    steps = pd.DataFrame({"valve": np.tile(np.repeat(["open", "shut", "vent"], 5), 20)})
    process = 'data "none" { time "Stamp" %s } process P { signal x  metric health: category } '
    return {
        "anomalies": (process % "" + "anomalies watch", log),
        "batches": (process.replace("metric health: category", "") % 'batch "lot"' + "batches review", log),
        "classify": (process % 'batch "lot"' + "classify health from x { window 16  using linear }", log),
        "cycles": (process % "" + "cycles c of x", log.assign(x=np.sin(np.arange(len(log)) * np.pi / 8) + wave / 50)),
        "automaton": ("data 'none' { rate 1 Hz } process P { state valve } automaton steps", steps),
    }


@pytest.mark.slow
@pytest.mark.parametrize("kind", recordings())
def test_recordings_in_a_frame_are_learned_and_are_judged_as_their_file(kind, tmp_path):
    text, log = recordings()[kind]
    log.to_csv(path := tmp_path / "log.csv", index=bool(log.index.name))
    (ours,) = mm2nn.build(text, tmp_path, log)
    assert ours.summary["rows"] == len(log)
    assert list(mm2nn.monitor(ours, log)) == list(mm2nn.monitor(ours, path))
    if kind != "anomalies":
        pd.testing.assert_frame_equal(mm2nn.score(ours, log), mm2nn.score(ours, path))
        return
    log = log.set_axis(log.index.where(np.arange(len(log)) != 5))
    log.to_csv(path)
    scored = mm2nn.score(ours, log)
    assert scored.index.equals(log.index) and np.flatnonzero(scored.anomaly_score.isna()).tolist() == [5]
    assert scored.anomaly_score.dropna().tolist() == mm2nn.score(ours, path).anomaly_score.tolist()
