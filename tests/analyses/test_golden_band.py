"""The course of a batch against its golden band: whole, warped, and while it runs."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mm2nn
from mm2nn.analyses.batches.dataset import load_batches
from mm2nn.analyses.batches.job import prepare_job
from mm2nn.analyses.batches.runtime import watcher
from mm2nn.analyses.batches.runtime.warping import Alignment
from mm2nn.analyses.batches.train.review import review_batches
from mm2nn.data.reader import open_sheet
from mm2nn.language import read_model
from mm2nn.scoring.feeder import Feeder
from mm2nn.scoring.sampler import Tally
from mm2nn.scoring.score_recordings import replay

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]


def history(count, seed, lengths=(25, 26), bump=()):
    """Four stages that no column names. The batches of `bump` are warm for a part of the second."""
    random, tables = np.random.default_rng(seed), []
    for batch in range(count):
        stage = np.concatenate([k + np.arange(n) / n for k, n in enumerate(random.integers(*lengths, 4))])
        heat, load = (np.interp(stage, range(5), course) for course in ([20, 80, 80, 120, 40], [1, 1, 4, 4, 1]))
        heat += random.normal(0, 0.5, len(stage)) + 6 * (batch in bump) * ((stage >= 1.2) & (stage < 1.8))
        load += random.normal(0, 0.03, len(stage))
        tables.append(pd.DataFrame({"batch": batch, "t": np.arange(len(stage)), "heat": heat, "load": load}))
    return pd.concat(tables, ignore_index=True)


def model(folder, table):
    table.to_csv(folder / "history.csv", index=False)
    signals = " ".join(f"signal {name}" for name in table.columns[2:])
    (folder / "m.mfg").write_text(
        f'data "history.csv" {{ batch "batch" time "t" }} process P {{ {signals} }} batches r'
    )
    return folder / "m.mfg"


def review(folder, table):
    checked = read_model(model(folder, table))
    job = prepare_job(checked, checked.analyses[0], 0)
    return review_batches(job, load_batches(job))


def test_a_bump_is_placed_and_warned_of_at_its_first_sample_in_its_own_file(tmp_path):
    (built,) = mm2nn.build(model(tmp_path, history(40, 0, bump=[7])), tmp_path)
    (found,) = built.summary["anomalies"]
    assert (found["batch"], re.findall(r"^heat|\d+(?= s)", found["reason"])) == ("7", ["heat", "30", "44"])
    again = [line["batch"] for line in mm2nn.monitor(built.folder, tmp_path / "history.csv") if line["anomalous"]]
    assert set(again) == {"7"}
    assert built.summary["grade"] == "good" and 0 < sum(built.summary["explained_variance"]) <= 1
    shift = built.summary["smallest_shifts"][0]["shift"]
    new = history(4, 1, bump=[1])
    new["heat"] += new.batch.map({2: 0.3 * shift, 3: 2 * shift}).fillna(0)
    for name, part in new.groupby(new.batch // 2):
        part.to_csv(tmp_path / f"new{name}.csv", index=False)
    lines = pd.DataFrame(mm2nn.monitor(built.folder, tmp_path / "new*.csv")).set_index("kind")
    assert lines.anomalous["prediction"].tolist() == [0, 1, 0, 1]
    assert [file[-5] for file in lines.file["prediction"]] == list("0011")
    assert lines.loc[["batch_astray"], ["batch", "time"]].to_numpy().tolist()[0] == ["1", 31]


@pytest.mark.parametrize("count", [11, 12, 20])
def test_a_rare_product_whose_sensor_jumps_in_steps_has_a_band_of_its_own(tmp_path, count):
    def stepping(count, seed):
        table, random = history(count, seed), np.random.default_rng(seed)
        steps = random.choice([-1, 0, 1], len(table), p=[0.015, 0.97, 0.015])
        return table.assign(batch=table.batch + 100, load=30 + steps + random.normal(0, 0.005, len(table)))

    usual = history(100, 0)
    (built,) = mm2nn.build(model(tmp_path, pd.concat([usual, stepping(count, 1)])), tmp_path)
    assert list(built.summary["peer_groups"].values()) == [100, count]
    new = stepping(40, 2)
    assert mm2nn.score(built, new).anomalous.mean() <= 0.1
    assert mm2nn.score(built, new.assign(heat=new.heat + 3)).anomalous.all()


def test_batches_of_unequal_length_are_warped(tmp_path):
    found = review(tmp_path, history(50, 0, (15, 35), bump=[3, 20, 41]))
    assert np.flatnonzero(found.anomalous).tolist() == [3, 20, 41]


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """One sensor, whose stages vary in length. Batch 7 is warm for a while, and 12 is a fragment."""
    table = history(40, 0, (18, 33), bump=[7]).query("batch != 12 or t < 3").drop(columns="load")
    return review(tmp_path_factory.mktemp("uneven"), table)


def watched(found, table, folder):
    table.drop(columns="load").to_csv(folder / "new.csv", index=False)
    lines = replay(str(folder / "new.csv"), Feeder(watcher.BatchWatcher(found.model), Tally()))
    return {kind: own.set_index("batch") for kind, own in pd.DataFrame(lines).groupby("kind")}


def test_the_warp_of_a_single_sensor_hides_no_departure(uneven):
    assert np.flatnonzero(uneven.anomalous).tolist() == [7] and uneven.scores[7] > 1.5
    assert uneven.reasons[7][0].sensor == "heat"


def test_unequal_batches_with_no_phase_are_warned_of_while_they_run(uneven, tmp_path):
    new, plain = history(12, 1, (18, 33), bump=[2, 9]), history(12, 1, (18, 33))
    warnings = watched(uneven, new, tmp_path)["batch_astray"]
    assert warnings.index.tolist() == ["2", "9"]
    onsets = new[new.heat != plain.heat].groupby("batch").t.min()
    assert set(warnings.time.to_numpy() - onsets.to_numpy()) <= set(range(1, 10))


def test_a_fragment_is_named_and_is_anomalous_only_by_what_it_shows(uneven, tmp_path):
    assert uneven.fragments.tolist() == [12] and uneven.scores[12] < 1
    new = history(3, 1, (18, 33)).query("batch == 2 or t < 4").copy()
    new.loc[new.batch == 1, "heat"] += 200
    assert watched(uneven, new, tmp_path)["prediction"].status.tolist() == ["incomplete record", "anomalous", "ok"]


def test_a_live_batch_is_followed_once_for_each_point_and_warned_of_at_the_same_sample(uneven, tmp_path, monkeypatch):
    new = history(1, 1, (200, 300), bump=[0]).assign(t=lambda table: table.t / 10)[:500]
    model, passes, follow = replace(uneven.model, usual_samples=1_000), [], watcher.follow_batch
    expected = watched(replace(uneven, model=model), new, tmp_path)["batch_astray"].time.tolist()
    monkeypatch.setattr(watcher, "follow_batch", lambda *given: passes.append(1) or follow(*given))
    feeder = Feeder(watcher.BatchWatcher(model), Tally())
    (samples,) = feeder.sampler.read(open_sheet(tmp_path / "new.csv", feeder.sampler.fields, model.recipe.reading)[0])
    found = [line["time"] for row in np.arange(500)[:, None] for line in feeder.feed(samples.only(row))]
    assert found == expected and len(passes) < 50


def test_a_running_batch_is_not_blamed_for_a_product_that_it_has_yet_to_show(tmp_path):
    """The second product stays lukewarm, as the first is on average while it heats up."""
    table = history(48, 0).drop(columns="load")
    table["heat"] = table.heat.mask(table.batch % 2 == 1, 0.3 * table.heat + 25)
    found = review(tmp_path, table[table.batch < 40])
    assert len(found.model.groups) == 2
    assert "batch_astray" not in watched(found, table[table.batch >= 40].assign(load=0), tmp_path)


def test_long_tailed_noise_keeps_to_the_rate_and_hides_no_lasting_fault(tmp_path):
    random, count = np.random.default_rng(0), 240
    noise = random.standard_t(3, (count, 60, 3))
    noise[:4, 20:40, 0] += 8
    table = pd.DataFrame({"batch": np.arange(count).repeat(60), "t": np.tile(np.arange(60), count)})
    found = review(tmp_path, table.join(pd.DataFrame(noise.reshape(-1, 3), columns=[*"abc"])))
    assert found.anomalous[:4].all() and found.anomalous[4:].mean() <= 0.02


def test_many_milder_faults_do_not_hide_the_gross_ones(tmp_path):
    table = history(56, 0)
    table["load"] += table.batch.map(
        dict(zip(range(38, 56), [*np.geomspace(0.01, 0.15, 12), *[-0.3] * 6], strict=True))
    ).fillna(0)
    found = review(tmp_path, table)
    assert found.anomalous[50:].all() and not found.anomalous[:38].any()


def test_the_textbook_polymerisation(shared, tmp_path):
    flagged = np.flatnonzero(review(tmp_path, pd.read_csv(shared / "data/sbr-polymerisation/sbr.csv")).anomalous) + 1
    assert {34, 37} <= set(flagged) and len(flagged) <= 3


@pytest.mark.parametrize("sensors", [1, 2])
def test_a_late_step_is_warped_onto_the_usual_one(sensors):
    usual, late = (np.tile((np.arange(50) >= step)[:, None] * 50.0, sensors) for step in (20, 26))
    aligned = Alignment(usual[None, None])(late[None], np.zeros(1, int))
    np.testing.assert_allclose(aligned.places[0, 19:21], [25, 26], atol=0.25)
    np.testing.assert_allclose(aligned.values[0], usual, atol=0.25 * 50)


def test_a_phase_that_is_cut_short_and_a_low_dose_are_found_among_few_batches(tmp_path):
    random, tables = np.random.default_rng(0), []
    for batch in range(16):
        spraying, emptying = random.integers(56, 65), 3 if batch == 4 else random.integers(30, 80)
        phases = np.repeat(["spray", "empty"], [spraying, emptying])
        dose = np.cumsum(phases == "spray") * (0.6 if batch == 9 else 1)
        heat = 50 + random.normal(size=len(dose))
        tables.append(
            pd.DataFrame({"batch": batch, "t": range(len(dose)), "heat": heat, "dose": dose, "phase": phases})
        )
    pd.concat(tables).to_csv(tmp_path / "history.csv", index=False)
    (tmp_path / "m.mfg").write_text(
        'data "history.csv" { batch "batch" time "t" phase "phase" } process P { signal heat signal dose } batches r'
    )
    checked = read_model(tmp_path / "m.mfg")
    job = prepare_job(checked, checked.analyses[0], 0)
    found = review_batches(job, load_batches(job))
    assert np.flatnonzero(found.parts.totals > 1).tolist() == np.flatnonzero(found.anomalous).tolist() == [4, 9]
    assert [found.reasons[row][0].sensor for row in (4, 9)] == ["", "dose"]
