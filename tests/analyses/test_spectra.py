"""Wide tables: latent variables for a spectrum, and single columns where a few matter."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.cross_decomposition import PLSRegression

import mm2nn
import runtimes
from judges import pypmml_scores, titus_scores
from mm2nn.comparing.movements import Movement
from mm2nn.generators.portable.listing import Listing
from mm2nn.learning.latent.pls import fit_pls
from mm2nn.learning.latent.spectrum import Spectrum, spectra_among
from mm2nn.learning.surface import ridge
from mm2nn.pipeline.fit import fit
from mm2nn.transforms.project_inputs import project_inputs
from plants import draft
from predictors import assert_same

pytestmark = pytest.mark.usefixtures("blank_charts")
COLUMNS = [f"nir_{900 + 2 * k}" for k in range(32)]
ALONG = np.linspace(0, 1, len(COLUMNS))


def band(centre, width=0.12):
    return np.exp(-(((ALONG - centre) / width) ** 2))


def samples(rows, seed=0):
    """Three overlapping substances under light scatter. The metric bends with the first, and depends on the site."""
    random = np.random.default_rng(seed)
    amounts, site = random.uniform(0.2, 1, (rows, 3)), random.choice(["north", "south"], rows)
    x = (1 + amounts @ [band(0.4), band(0.5), band(0.7)]) * random.uniform(0.9, 1.1, (rows, 1))
    table = pd.DataFrame(x + 0.002 * random.normal(size=x.shape), columns=COLUMNS)
    return table.assign(site=site, y=5 * amounts[:, 0] ** 2 + (site == "north") + 0.03 * random.normal(size=rows))


def wide(table, **settings):
    return draft(table, is_stated=True, may_be_latent=True, **settings)


def model_of(table):
    state = wide(table)
    return mm2nn.Model(fit(state.task, state.rows).predictor)


@pytest.fixture(scope="module")
def model():
    return model_of(samples(100))


def test_pls_is_that_of_scikit_learn_on_the_known_rows():
    x, y = (table := samples(40))[COLUMNS].to_numpy(), table.y.to_numpy()
    paths = fit_pls(x, y[None], np.arange(40)[None] < 30, 6)
    for count in (1, 3, 6):
        judge = PLSRegression(count, scale=False).fit(x[:30], y[:30])
        assert paths.estimates[0, count - 1] == pytest.approx(judge.predict(x), abs=1e-6)
        assert paths.weights[0, count - 1] == pytest.approx(judge.coef_[0], abs=1e-6)


def test_ridge_on_more_columns_than_rows():
    x, y = (table := samples(12))[COLUMNS].to_numpy(), table[["y"]].to_numpy()
    centred = x - x.mean(axis=0)
    assert ridge(x, y, (), 0.1).weights == pytest.approx(
        np.linalg.solve(centred.T @ centred + 0.1 * np.eye(32), centred.T @ y)
    )


def test_a_spectrum_is_predicted_better_than_by_any_pls(model):
    old, new = (table.assign(site=table.site == "north") for table in (samples(100), samples(300, 1)))
    judges = (PLSRegression(count).fit(old.drop(columns="y"), old.y) for count in range(2, 10))
    best = min((judge.predict(new.drop(columns="y")) - new.y).std() for judge in judges)
    found = model.predict(samples(300, 1))
    assert (found.predicted_y - new.y).std() < 0.7 * best
    assert (found.status == "ok").mean() > 0.96


def test_the_status_tells_what_is_odd_of_a_spectrum(model):
    rows = samples(5, 2)
    rows.loc[0, COLUMNS] += 0.05 * band(0.15, 0.04)
    rows.loc[1, COLUMNS[9]] += 0.05
    rows.loc[2, COLUMNS] += 2 * band(0.5)
    rows.loc[3, COLUMNS[5]] = np.nan
    found = model.predict(rows)
    assert [text.split()[1:3] for text in found.status[:4]] == [
        ["has", "a"],
        ["has", "a"],
        ["lies", "beyond"],
        ["has", "empty"],
    ]
    assert found.predicted_y.isna().tolist() == [False, False, False, True, False]
    assert found.status[4] == "ok"


def test_an_odd_spectrum_stays_near_the_range_of_the_metric_and_a_strong_one_may_leave_it():
    def strength(seed, *ends):
        random = np.random.default_rng(seed)
        y, other = random.uniform(*ends, (60, 1)), random.uniform(0, 1, (60, 1))
        x = y * band(0.5) + other * band(0.52) + 1e-4 * random.normal(size=(60, len(COLUMNS)))
        return pd.DataFrame(x, columns=COLUMNS).assign(y=y)

    model, strong, spiked = model_of(strength(0, 1, 2)), strength(1, 2.3, 2.6), strength(2, 1, 2)
    spiked[COLUMNS[10]] += np.linspace(-20, 20, 60)
    assert model.predict(spiked).predicted_y.between(0.95, 2.05).all()
    assert model.predict(strong).predicted_y.to_numpy() == pytest.approx(strong.y, abs=0.05)


def test_each_curve_keeps_its_name_its_unit_and_its_status():
    def two(rows, seed):
        first, second = samples(rows, seed), samples(rows, seed + 1)
        tiny = (1e-4 * second[COLUMNS]).rename(columns=lambda name: name.replace("nir", "ir2"))
        y = sum(one.y - (one.site == "north") for one in (first, second))
        return first[COLUMNS].join(tiny).assign(y=y)

    model, new = model_of(two(100, 0)), two(100, 2)
    assert (model.predict(new).predicted_y - new.y).std() < 0.25 * new.y.std()
    new.loc[0, "ir2_920"] += 1e-5
    new.loc[1, "nir_920"] += 0.1
    assert [text.split(" has ")[:-1] for text in model.predict(new[:2]).status] == [["ir2"], ["nir"]]


def test_spectra_are_named_as_declared_and_else_by_their_columns():
    def run(stem):
        return tuple(f"{stem}{k}" for k in range(20))

    halves = tuple(f"nir_{k}{half}" for k in range(900, 920) for half in ("", "_5"))
    tags = tuple(f"tag_{letter}" for letter in "abcdefghijklmnopqrst")
    names = [*run("TS1_"), *run("TS2_"), *run("CP_"), *halves]
    expected = {"TS1": run("TS1_"), "TS2": run("TS2_"), "power": run("CP_"), "nir": halves}
    declared = dict.fromkeys(run("CP_"), "power")
    assert spectra_among([*names, "speed"], declared) == expected
    assert spectra_among([*names, *tags], declared) == {**expected, "readings": tags}


def test_a_comparison_says_where_a_spectrum_moved():
    before, after = samples(100)[COLUMNS], samples(100, 1)[COLUMNS]
    assert not Movement.of_spectrum(before, after, {}).is_plain
    moved = Movement.of_spectrum(before, after + 0.1 * band(ALONG[28], 0.03), {})
    assert moved.is_plain
    assert COLUMNS[28] in moved.after


def test_a_category_of_a_spectrum():
    old, new = (
        table.assign(y=np.select([table.y < 1.5, table.y < 3.2], ["lean", "usual"], "rich"))
        for table in (samples(90), samples(200, 1))
    )
    assert (model_of(old).predict(new).predicted_y == new.y).mean() > 0.88


@pytest.mark.parametrize("law", [lambda x: x[7] - x[150] + 2 * x[3] ** 2, lambda x: x[7] + 2 * x[3] * x[150]])
def test_a_few_columns_that_matter_are_found_among_many(law):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(-1, 1, (120, 260)))
    state = project_inputs(
        wide(table.add_prefix("tag").assign(y=law(table) + 0.1 * random.normal(size=120)), keep=("tag9",))
    )
    assert not state.plans
    assert {"tag3", "tag7", "tag9", "tag150"} <= set(state.inputs)
    assert len(state.inputs) < 10


def test_noise_gets_no_latent_model_and_nor_does_a_family_that_is_named():
    state = wide(samples(60).assign(y=np.random.default_rng(0).normal(size=60)))
    assert not project_inputs(state).plans
    state = wide(samples(60))
    assert not project_inputs(replace(state, task=replace(state.task, may_be_latent=False))).plans


@pytest.mark.slow
def test_a_build_with_gaps_and_a_failed_scan_in_every_export(tmp_path):
    table = samples(60)
    table.loc[3, COLUMNS], table.loc[::9, COLUMNS[4]] = -9999, np.nan
    table.loc[51, COLUMNS[9:15]] += 0.3 * band(ALONG[12], 0.05)[9:15]  # an odd scan, whose reading is right
    text = 'process P { parameter spectrum from each "nir_*" parameter site: category metric y } predict y'
    (built,) = mm2nn.build(text, tmp_path, table)
    assert built.summary["family"] == "latent"
    assert built.summary["spectra"] == {"spectrum": COLUMNS}
    assert [one["name"] for one in built.summary["importance"]] == ["spectrum", "site"]
    assert built.summary["validation"]["r2"] > 0.9
    assert len(built.summary["suspects"]) < 4
    assert not any("DataFrame:52" in one["rows"] for one in built.summary["suspects"])

    rows = samples(5, 3).drop(columns="y")
    rows.loc[0, COLUMNS[20]], rows.loc[1, COLUMNS[:15]], rows.loc[2, COLUMNS[9]] = np.nan, np.nan, 3
    model = mm2nn.load(built.folder)
    listing, expected = Listing(model.predictor), model.predict(rows)
    assert expected.predicted_y.isna().tolist() == [False, True, False, False, False]
    for runtime in (runtimes.in_python, runtimes.in_onnx, runtimes.in_structured_text, runtimes.in_c):
        assert_same(runtime(listing, rows, tmp_path), expected)
    assert_same(pypmml_scores(built.folder / "model.pmml", rows), expected)
    assert_same(titus_scores(built.folder / "model.pfa", rows), expected)
    assert list(model.predict(rows, explain=True).filter(like="effect_")) == ["effect_spectrum", "effect_site"]


def test_numbered_columns_that_come_in_small_clusters_are_no_curve():
    random = np.random.default_rng(0)
    clusters = random.normal(size=(100, 10)).repeat(4, axis=1) + 0.1 * random.normal(size=(100, 40))
    for values, is_curve in ((clusters, False), (clusters.cumsum(axis=1), True)):
        table = pd.DataFrame(values).add_prefix("x")
        assert Spectrum.learn("x", tuple(table), table).is_curve == is_curve
