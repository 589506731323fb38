"""Feedback on batches and recordings, and findings that are marked as normal, from the service to `learn`."""

import shutil
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

import mm2nn
import recordings
from mm2nn.analyses.batches.runtime.model import BatchModel
from mm2nn.building.archive import Archive
from mm2nn.common.serialization import dumps
from mm2nn.results.summary import Summary
from mm2nn.service import create_app

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]


def serving(folder):
    return TestClient(create_app(folder, token="t"), "http://localhost", headers={"Authorization": "Bearer t"})


def alarms_on(folder, table, log, last):
    """Watches a log that grows, up to the first finding for which `last` holds."""
    table.to_csv(log, index=False)
    found = []
    with closing(mm2nn.monitor(folder, log, follow=True)) as findings:
        for finding in findings:
            found += [finding] * (finding["kind"] != "prediction")
            if last(finding):
                break
    return found


@pytest.mark.parametrize(("simulate", "key", "metric"), [("reactor", "lot", "purity"), ("spindle", "run", "health")])
def test_measured_batches_are_judged_and_learned(tmp_path, simulate, key, metric):
    folder = recordings.build(simulate := getattr(recordings, simulate), tmp_path)
    client, table = serving(folder), simulate(1, 3)
    scored = client.post(
        f"/results/{folder.name}/scores?id=week", content=table.drop(columns=metric).to_csv(index=False)
    )
    assert scored.status_code == 200
    rows = [{"id": f"week/{name}", "measured": value} for name, value in table.groupby(key)[metric].first().items()]
    assert client.patch(f"/feedback/{folder.name}", json={"rows": [rows[0] | {"id": "other"}]}).status_code == 404
    found = client.patch(f"/feedback/{folder.name}", json={"rows": rows + rows[:1]}).json()
    assert (found["advice"], found["measured"], found["unlearned"]) == ("relearn", len(rows), len(rows))
    assert 'class="control"' in client.get(f"/results/{folder.name}/").text
    assert f'mm2nn_relearn{{model="{folder.name}"}} 1.0' in client.get("/metrics").text
    learned = mm2nn.learn(folder, forget=True)
    (trial, *_) = learned.summary["learning"]["trial"]
    assert learned.is_current and trial["now"] < trial["was"] / 5
    assert mm2nn.gather_feedback(folder).health.unlearned == 0


def test_a_marked_transition_no_longer_alarms_and_a_reopened_one_does(tmp_path):
    folder, log = recordings.build(recordings.press, tmp_path), recordings.press(1, cycles=8)
    odd = log.assign(step=log.step.mask((log.step == 2) & (log.t < 6) & (log.t > 3), 7))
    odd = odd.assign(step=odd.step.mask((log.step == 2) & (log.t > 15) & (log.t < 18), 8))
    found = alarms_on(folder, odd, tmp_path / "log.csv", lambda one: "8" in one["remedy"])
    client = serving(folder)
    for number, mark in ((found[0]["id"], "normal"), (found[-1]["id"], "normal"), (found[-1]["id"], "open")):
        assert client.post(f"/live/watch/findings/{number}/{mark}").status_code == 204
    assert client.get("/feedback/watch").json()["advice"] == "relearn"
    assert mm2nn.learn(folder).is_current
    assert [one["remedy"] for one in mm2nn.monitor(folder, odd)] == [found[-1]["remedy"]]
    assert client.get("/feedback/watch").json()["unlearned"] == 0
    shutil.rmtree(folder)
    mm2nn.build(recordings.MODELS[recordings.press], folder.parent, recordings.press(2))
    assert mm2nn.gather_feedback(folder).health.unlearned == 0  # the journal's marks were another model's


@pytest.mark.parametrize(("is_marked_at_once", "lines", "alarms"), [(False, 3, 0), (True, 1, 1)])
def test_a_mark_covers_its_incident_as_far_as_that_has_come(tmp_path, is_marked_at_once, lines, alarms):
    def log(seed, load, cycles):
        table = recordings.press(seed, cycles=cycles)
        return table.assign(power=load * table.step * np.random.default_rng(seed).normal(100, 2, len(table)))

    model = 'data "old.csv" { time "t" } process P { state step  signal power } automaton watch'
    folder, heavy = mm2nn.build(model, tmp_path / "out", log(0, 1, 60))[0].folder, log(1, 1.3, 4)
    heavy.loc[len(heavy) - 3 :, "step"], client = 9, serving(folder)
    heavy[:25].to_csv(path := tmp_path / "log.csv", index=False)
    with closing(mm2nn.monitor(folder, path, follow=True)) as findings:
        mark = f"/live/watch/findings/{next(findings)['id']}/normal"
        if is_marked_at_once:
            client.post(mark)
        heavy[25:].to_csv(path, mode="a", header=False, index=False)
        assert next(findings)["kind"] == "unknown_state"
    assert client.get("/live/watch/present").text.count(" with power up to ") == lines
    client.post(mark)
    assert client.get("/feedback/watch").json()["unlearned"] == 1
    assert mm2nn.learn(folder).is_current
    assert [len(list(mm2nn.monitor(folder, log(2, load, 4)))) for load in (1, 1.3, 2)] == [0, alarms, 1]


def test_a_marked_episode_is_learned_however_short_and_another_fault_still_alarms(tmp_path):
    def log(seed, level):
        parts = [(0, 100), (level, 30), (0, 40)]
        table = pd.concat([recordings.pump(seed + at, *part) for at, part in enumerate(parts)], ignore_index=True)
        return table.assign(t=1000 * seed + table.index)

    folder = recordings.build(recordings.pump, tmp_path)
    found = alarms_on(folder, log(1, 2), tmp_path / "log.csv", lambda one: one["time"] == 1169)
    client = serving(folder)
    assert f"findings/{found[0]['id']}/normal" in client.get("/live/watch/present").text
    client.post(f"/live/watch/findings/{found[0]['id']}/normal")
    learned = mm2nn.learn(folder)
    assert learned.is_current, learned.account
    assert [one["is_called_normal"] for one in learned.summary["modes"]] == [False, True]
    again, other = (mm2nn.score(folder, log(5, level)).anomalous[100:130].mean() for level in (2, -2))
    assert again < 0.25 and other > 0.9


@pytest.mark.parametrize("change", ["shape", "size"])
def test_marked_cycles_are_learned_and_another_fault_still_alarms(tmp_path, change):
    """The shapes are those of a log that is cut, and the sizes those of batches."""

    def log(seed, odd=(), way=1):
        table = recordings.strokes(seed, cycles=40).assign(part=lambda rows: 100 * seed + rows.index // 40)
        other = recordings.strokes(seed, way, 40).force if change == "shape" else table.force * 1.5**way
        return table.assign(force=table.force.mask(np.isin(table.index // 40, odd), other))

    clock = 'time "t"' + ' batch "part"' * (change == "size")
    model = f'data "log.csv" {{ {clock} }} process P {{ signal force }} cycles strokes of force {{ clusters 1 }}'
    folder = mm2nn.build(model, tmp_path / "out", log(0))[0].folder
    (alarm,) = alarms_on(folder, log(1, range(10, 20, 2)), tmp_path / "log.csv", lambda one: one["time"] > 25)
    client = serving(folder)
    assert f"findings/{alarm['id']}/normal" in client.get("/live/strokes/present").text
    client.post(f"/live/strokes/findings/{alarm['id']}/normal")
    learned = mm2nn.learn(folder)
    assert learned.is_current, learned.account
    again, other = ((mm2nn.score(folder, log(2, range(10, 20), way)).status != "ok").sum() for way in (1, -1))
    assert (again, other) == (0, 10)


def test_a_soft_sensor_learns_the_lab_values_that_it_was_sent(tmp_path):
    def log(seed, gain):
        random = np.random.default_rng(seed)
        heat = random.normal(size=40).repeat(6)
        times = pd.date_range(f"2026-03-0{seed + 1}", periods=240, freq="min").astype(str)
        return pd.DataFrame({"t": times, "heat": heat, "y": gain * heat + random.normal(0, 0.05, 240)})

    first, new = log(0, 1), log(1, 2)
    first[["t", "y"]][::3].rename(columns={"t": "at"}).to_csv(tmp_path / "lab.csv", index=False)
    first.drop(columns="y").to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "model.mfg").write_text(
        'data "log.csv" { time "t"  join "lab.csv" on "t" before "at" }\n'
        "process P { signal heat  metric y }\npredict y using linear { keep heat }"
    )
    folder, signals = mm2nn.build(tmp_path / "model.mfg", tmp_path / "out")[0].folder, new.drop(columns="y")
    (tmp_path / "lab.csv").unlink()
    client, rows = serving(folder), signals.to_dict("records")

    def send(stream):
        client.post("/openscoring/model/y/batch", json={"requests": [{"id": stream, "arguments": one} for one in rows]})
        values = [{"id": stream, "time": f"{at[:-2]}20", "measured": y} for at, y in zip(new.t, new.y, strict=True)]
        assert client.patch("/feedback/y", json={"rows": values[::3]}).json()["advice"] == "relearn"

    send("kiln")
    learned = mm2nn.learn(folder, signals, feedback=True, forget=True)
    assert learned.is_current and mm2nn.gather_feedback(folder).health.unlearned == 0
    kept = Archive.read(folder, Summary.read(folder)).dataset.table
    assert kept.y.dropna().to_dict() == pytest.approx(new.y[::3].to_dict())
    with pytest.raises(mm2nn.InputError, match="nothing new"):
        mm2nn.learn(folder, signals, feedback=True)
    send("other kiln")
    with pytest.raises(mm2nn.InputError, match="both have lab values"):
        mm2nn.learn(folder, signals, feedback=True)


def test_the_commands_advised_for_a_log_without_times_are_taken(tmp_path):
    random = np.random.default_rng(0)
    log = pd.DataFrame({"heat": random.normal(size=240)}).eval("y = heat") + random.normal(0, 0.05, (240, 2))
    text = 'data "log" { rate 1 Hz } process P { signal heat  metric y } predict y using linear'
    folder, new = mm2nn.build(text, tmp_path / "out", log[:120])[0].folder, log[120:].eval("y = y + 1")
    client, rows = serving(folder), new[["heat"]].to_dict("records")
    client.post("/openscoring/model/y/batch", json={"requests": [{"id": "kiln", "arguments": one} for one in rows]})
    client.patch(
        "/feedback/y", json={"rows": [{"id": "kiln", "time": at, "measured": y} for at, y in enumerate(new.y)]}
    )
    gathered, page = mm2nn.gather_feedback(folder), client.get("/models/y/").text
    steps = gathered.health.next_steps(folder, Summary.read(folder))
    assert [step.command.split()[3:] for step in steps] == [["--data", "LOG"], ["--data", "LOG", "--forget"]]
    assert all("--data LOG --forget" in text and "--feedback" not in text for text in (gathered.account, page))
    assert mm2nn.learn(folder, new, forget=True).is_current


def test_marked_batches_of_one_kind_become_peers(tmp_path):
    def hotter(seed):
        table = recordings.reactor(seed, batches=12).drop(columns="purity")
        return table.assign(temperature=table.temperature + 15)

    folder = recordings.build(recordings.reactor, tmp_path)
    found = alarms_on(
        folder, hotter(1), tmp_path / "log.csv", lambda one: (one["kind"], one["batch"]) == ("anomalous_batch", "110")
    )
    client = serving(folder)
    lone, *others = (one for one in found if one["kind"] == "anomalous_batch")
    client.post(f"/live/review/findings/{lone['id']}/normal")
    assert not mm2nn.learn(folder).is_current
    assert client.get("/feedback/review").json()["advice"] != "relearn"
    for one in others:
        client.post(f"/live/review/findings/{one['id']}/normal")
    learned = mm2nn.learn(folder)
    assert learned.is_current, learned.account
    assert mm2nn.score(folder, hotter(2)).anomalous.mean() < 0.3


def test_a_few_marked_batches_of_another_product_hide_no_fault_of_the_first(tmp_path):
    def batches(seed, count, hotter):
        table = recordings.reactor(seed, batches=count).drop(columns="purity")
        return table.assign(temperature=table.temperature + hotter)

    model = 'data "old.csv" { time "t"  batch "lot" } process P { signal temperature } batches review'
    folder = mm2nn.build(model, tmp_path / "out", batches(0, 20, 0))[0].folder
    found = alarms_on(
        folder,
        batches(1, 8, 30),
        tmp_path / "log.csv",
        lambda one: (one["kind"], one["batch"]) == ("anomalous_batch", "105"),
    )
    for one in (one for one in found if one["kind"] == "anomalous_batch"):
        serving(folder).post(f"/live/review/findings/{one['id']}/normal")
    before, learned = BatchModel.read(folder), mm2nn.learn(folder)
    assert learned.is_current and list(learned.summary["peer_groups"].values()) == [20, 6]
    assert [one["name"] for one in learned.summary["marked_groups"]] == ["marked 1"]
    sheet, after = pd.read_csv(folder / "batches.csv"), BatchModel.read(folder)
    assert sheet.filter(regex="^score_").max(axis=1).tolist() == pytest.approx(sheet.anomaly_score.tolist())
    assert dumps([after.norms, after.detector, after.running]) == dumps([before.norms, before.detector, before.running])
    flagged = [mm2nn.score(folder, batches(2, 20, hotter)).anomalous.mean() for hotter in (0, 10, 30)]
    assert flagged == pytest.approx([0, 1, 0], abs=0.1)


@pytest.mark.parametrize("settings", ["", "compare by product"])
def test_marked_batches_that_differ_in_one_sensor_do_not_blind_it(tmp_path, settings):
    def batches(seed, count, higher):
        table, random = recordings.reactor(seed, batches=count).assign(product="resin"), np.random.default_rng(seed)
        return table.assign(**{name: random.normal(higher * (name == "a"), 0.3, len(table)) for name in "abcde"})

    process = "signal temperature  signal a  signal b  signal c  signal d  signal e  parameter product: category"
    model = f'data "old.csv" {{ time "t"  batch "lot" }} process P {{ {process} }} batches review {{ {settings} }}'
    folder = mm2nn.build(model, tmp_path / "out", batches(0, 24, 0))[0].folder
    log = pd.concat([batches(1, 9, 2), batches(2, 3, -5)])
    found = alarms_on(
        folder, log, tmp_path / "log.csv", lambda one: (one["kind"], one["batch"]) == ("anomalous_batch", "200")
    )
    for one in (one for one in found if one["kind"] == "anomalous_batch"):
        serving(folder).post(f"/live/review/findings/{one['id']}/normal")
    learned = mm2nn.learn(folder)
    assert learned.is_current and learned.summary["anomalies"][0]["batch"] == "200"  # one alone stays odd
    assert (learned.summary["lone_marks"], learned.summary["flagged_share"]) == (1, 0)
    flagged = [mm2nn.score(folder, batches(3, 10, higher)).anomalous.mean() for higher in (0, 2, -5, -2, 1, 4)]
    assert flagged == pytest.approx([0, 0, 1, 1, 1, 1], abs=0.1)


@pytest.mark.parametrize(("product", "is_current"), [("glue", True), ("resin", False)])
def test_a_new_product_is_no_slip_of_units(tmp_path, product, is_current):
    def batches(seed, product, factor):
        table = recordings.reactor(seed, batches=24).assign(product=product)
        return table.assign(temperature=table.temperature * factor)

    model = 'data "old" { time "t"  batch "lot" } process P { signal temperature } batches r { compare by "product" }'
    folder = mm2nn.build(model, tmp_path / "out", batches(0, "resin", 1))[0].folder
    assert mm2nn.learn(folder, batches(1, product, 10)).is_current == is_current
