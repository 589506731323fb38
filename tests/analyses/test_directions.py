"""`rises with` and `falls with`: every model obeys, on data that does not, and the verdict tells."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import formulas
import mm2nn
import runtimes
from judges import pypmml_scores, titus_scores
from mm2nn.analyses.predict.job import prepare_job
from mm2nn.analyses.predict.report.verdict import TRUST
from mm2nn.analyses.predict.reuse import PredictReuser
from mm2nn.generators.portable.listing import Listing
from mm2nn.ir.columns import from_table
from mm2nn.ir.program import Define, Program
from mm2nn.language import read_model
from mm2nn.learning.monotonicity import slope_of, with_signs_held
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.continual.update import continue_training, respell_levels
from mm2nn.pipeline.continual.warm_start import WarmStart
from mm2nn.pipeline.dissent import contradicted
from mm2nn.pipeline.fit import fit
from mm2nn.transforms.obey_directions import input_directions
from plants import draft, uniform

pytestmark = pytest.mark.usefixtures("blank_charts")
MODEL = """data "cuts.csv"
process Turning {
    parameter speed  parameter feed  parameter length  parameter coolant  parameter tool: category
    parameter cut_time = length / feed
    metric wear rises with speed, feed falls with coolant
}
"""
STATED = {"speed": 1, "feed": 1, "coolant": -1}


def cuts(rows, seed=0, against=True):
    """The wear has a valley in length. Against the model, it has a hump in speed, and falls with feed."""
    random = np.random.default_rng(seed)
    speed, feed, length, coolant = random.uniform(1, 3, (4, rows))
    tool = random.choice(["A", "B"], rows)
    wear = 3 * (length - 2) ** 2 + (tool == "A") - np.tanh(3 * (coolant - 2)) + 0.1 * random.normal(size=rows) + 5
    wear += np.sin(2 * speed - 2) * 2 + 2 * length / feed if against else np.tanh(2 * (speed - 2)) + feed
    table = pd.DataFrame({"speed": speed, "feed": feed, "length": length, "coolant": coolant, "tool": tool})
    table.loc[::17, "feed"] = np.nan
    return table.assign(wear=wear)


def sweeps(rows=12, steps=24):
    """For each stated input, rows in which it alone rises, from far below the data to far above it."""
    random = np.random.default_rng(1)
    starts = cuts(rows, 1).drop(columns="wear")
    starts.loc[rows // 2 :, ["length", "speed"]] = random.uniform(-5, 9, (rows - rows // 2, 2))
    values = np.sort([-1e3, -2, 0, 1e-9, 8, 1e3, *random.uniform(0.5, 3.5, steps - 6)])
    repeated = starts.loc[starts.index.repeat(steps)]
    return pd.concat([repeated.assign(**{name: np.tile(values, rows)}) for name in STATED], ignore_index=True), steps


def assert_obeys(score, rows=12, steps=24):
    table, steps = sweeps(rows, steps)
    rises = np.diff(score(table)["predicted_wear"].to_numpy(float).reshape(len(STATED), -1, steps))
    rises *= np.array([*STATED.values()])[:, None, None]
    assert rises.min() > -1e-9
    assert rises[-1].sum(axis=1).mean() > 1


def job_of(folder, text, table):
    table.to_csv(folder / "cuts.csv", index=False)
    (folder / "model.mfg").write_text(text)
    model = read_model(folder / "model.mfg")
    return prepare_job(model, model.root.analyses[-1], 0)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @cache
    def build(against):
        return mm2nn.build(MODEL + "predict wear { hidden 6 }", tmp_path_factory.mktemp("out"), cuts(150, 0, against))[
            0
        ]

    return build


@given(formulas.of_type("number", 3))
def test_a_formula_moves_as_its_slope_says_also_beyond_the_signs_of_the_data(expression):
    seen = pd.DataFrame({"x": [0.5, 2.0], "y": [-3.0, -0.25], "s": "a", "t": "B"}).astype(
        {"s": "category", "t": "category"}
    )
    program = with_signs_held(Program(formulas.FIELDS, (Define("z", expression),)), ["z"], seen)
    slope = slope_of(program.steps[0].expression, lambda name: float(name == "x"))
    for y in (-2.0, 0.0, 1.5):
        rows = seen.iloc[[0] * 9].assign(x=[-4, -1, -0.1, 0, 1e-9, 0.5, 1, 2, 3.0], y=y)
        moves = np.diff(np.broadcast_to(program.run(from_table(rows), 9)["z"], 9))
        assert not (moves * slope < 0).any()
        assert slope or not np.nan_to_num(moves).any()


@pytest.mark.parametrize(
    ("formula", "clause", "expected"),
    [
        ("length / feed", "rises with feed", {"feed": 1, "made": -1}),
        (
            "sqrt(length * feed ^ 2) - ln(speed)",
            "falls with feed rises with speed",
            {"feed": -1, "speed": 1, "made": -1},
        ),
        ("speed / feed", "rises with speed, feed", {"feed": 1, "speed": 1, "made": None}),
        ("(feed - 2) * length", "rises with length", {"length": 1, "made": None}),
        ("if(feed > 2, 5, 1)", "rises with feed", {"feed": 1, "made": 1}),
        ("length / feed", "rises with made", {"made": 1, "length": 1, "feed": -1}),
        ("abs(speed - 2)", "rises with made", {"made": 1, "speed": None}),
    ],
)
def test_a_direction_passes_through_formulas(formula, clause, expected, tmp_path):
    text = f"parameter speed parameter feed parameter length parameter made = {formula} metric wear {clause}"
    task = job_of(tmp_path, f'data "cuts.csv" process P {{ {text} }} predict wear', cuts(40)).task
    found = input_directions(task, task.inputs)
    assert {name: None if np.isnan(one) else one for name, one in found.items() if one} == expected


@pytest.mark.parametrize("how", ["", "using linear", "using trees", "using best"])
def test_each_family_obeys_everywhere_and_leaves_the_other_inputs_free(how, tmp_path):
    job = job_of(tmp_path, f"{MODEL} predict wear {how}", cuts(220))
    model = mm2nn.Model(fit(job.task, job.rows).predictor)
    assert_obeys(model.predict)
    rows = cuts(3).assign(speed=2, feed=2, coolant=2, tool="A", length=[1.05, 1.75, 2.9])
    short, middling, long = model.predict(rows)["predicted_wear"]
    assert middling + 0.3 < min(short, long)


def test_a_line_obeys_through_what_it_predicts_on_the_way(tmp_path):
    table = cuts(120).assign(heat=lambda rows: 2 * rows.wear + rows.speed)
    text = MODEL.replace("metric wear", "metric heat } process Q { metric wear") + "flow Turning -> Q "
    job = job_of(tmp_path, text + "predict heat using linear predict wear using linear", table)
    assert_obeys(mm2nn.Model(fit(job.task, job.rows).predictor).predict)


@pytest.mark.slow
def test_the_verdict_names_just_the_directions_that_the_data_contradicts(built):
    assert built(True).summary["contradicted"] == ["speed", "feed"]
    assert built(True).account.count("disagrees") == 2
    assert not any(trust in built(True).account for trust in TRUST.values())
    assert built(False).summary["contradicted"] == []
    assert built(False).summary["grade"] == "good"


@pytest.mark.slow
def test_a_chance_dip_in_a_few_rows_contradicts_no_direction():
    def named(seed, slope):
        table, noise = uniform(40, "abcd", seed)
        problem = draft(table.assign(y=2 * table.a + slope * table.b + noise), directions=dict.fromkeys("abcd", 1))
        return contradicted(problem.task, "abcd", problem.rows, slope * table.b.to_numpy() + noise)

    assert not any(named(seed, 0) for seed in range(30, 60))
    assert sum(named(seed, -3) == {"b": 1} for seed in range(10)) >= 8


@pytest.mark.slow
def test_a_wrong_direction_is_named_though_a_twin_input_takes_over(tmp_path):
    table = cuts(60, against=False).assign(length=lambda rows: rows.speed + rows.feed.fillna(2) / 50)
    table["wear"] = 10 - 2 * table.speed + 0.2 * np.random.default_rng(1).normal(size=60)
    text = "process P { parameter speed  parameter length  metric wear rises with speed } predict wear { keep length }"
    summary = mm2nn.build(text, tmp_path, table)[0].summary
    assert (summary["contradicted"], summary["flattened"]) == ([], ["speed"])


@pytest.mark.slow
def test_every_export_obeys(built, tmp_path):
    folder = built(True).folder
    listing = Listing(mm2nn.load(folder).predictor)
    for runtime in (runtimes.in_python, runtimes.in_onnx, runtimes.in_structured_text, runtimes.in_c):
        assert_obeys(lambda rows, runtime=runtime: runtime(listing, rows, tmp_path), 4, 12)
    assert_obeys(lambda rows: pypmml_scores(folder / "model.pmml", rows), 2, 10)
    assert_obeys(lambda rows: titus_scores(folder / "model.pfa", rows), 2, 10)


@pytest.mark.slow
def test_it_obeys_after_learning_on_reuse_and_retraining(built, tmp_path):
    folder, new = built(False).folder, cuts(60, 5).assign(tool="C")
    edited = (folder / "network.xmi").read_text().replace('activation="tanh"', 'activation="rectifier"')
    (tmp_path / "edited.xmi").write_text(edited)
    assert_obeys(mm2nn.load(mm2nn.build(tmp_path / "edited.xmi", tmp_path / "out", cuts(80))[0].folder).predict)

    start = WarmStart(Checkpoint.read((folder / "memory.json").read_bytes()), "old", replay=False)
    job = PredictReuser(job_of(tmp_path, MODEL + "predict wear", cuts(60, 2))).with_start(start, None)
    assert_obeys(mm2nn.Model(fit(job.task, job.rows).predictor).predict)
    other = job_of(tmp_path, MODEL.replace("falls", "rises") + "predict wear", cuts(60, 2))
    assert PredictReuser(other).with_start(start, None) is None

    memory = replace(start.memory, may_grow=True)
    rows = job_of(tmp_path, MODEL + "predict wear", pd.concat([new, cuts(40, 6)])).rows
    learned = continue_training(
        memory, "new", replace(rows, table=respell_levels(memory, rows.table)), "replay", None, 0
    )
    assert learned.members[0].structure.hidden > memory.members[0].structure.hidden
    assert_obeys(mm2nn.Model(learned.fitted.predictor).predict)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("with coolant", "with tool"),
        ("with coolant", "with wear"),
        ("with coolant", "with speed"),
        ("metric wear", "metric wear: category"),
        ("predict wear", "predict wear using gaussian"),
        ("predict wear", "predict wear using bayes"),
        ("predict wear", "predict wear { terms speed }"),
        ('"cuts.csv"\nprocess Turning {', '"cuts.csv" { rate 1 Hz } process Turning { signal force'),
    ],
)
def test_what_cannot_obey_is_refused(old, new, tmp_path):
    with pytest.raises(mm2nn.InputError) as raised:
        job_of(tmp_path, (MODEL + "predict wear").replace(old, new), cuts(20).assign(force=1))
    assert {fault.check for fault in raised.value.faults} == {"bad-direction"}


def test_the_words_are_still_names(tmp_path):
    text = "parameter rises parameter falls parameter with metric y rises with falls, with falls with rises"
    table = cuts(20).set_axis(["rises", "falls", "with", "a", "b", "y"], axis=1)
    task = job_of(tmp_path, f'data "cuts.csv" process P {{ {text} }} predict y', table).task
    assert task.directions == {"falls": 1, "with": 1, "rises": -1}
