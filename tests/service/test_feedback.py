import shutil
import time

import numpy as np
import pandas as pd
import pytest
from lxml import html
from starlette.testclient import TestClient
from typer.testing import CliRunner

import mm2nn
from mm2nn.cli import app
from mm2nn.feedback import store as feedback
from mm2nn.results.summary import Summary
from mm2nn.results.versions import keep_current
from mm2nn.service import create_app
from support import full_disk, summary_of

pytestmark = pytest.mark.slow
TOKEN = {"Authorization": "Bearer secret"}
ROW = {"Feed (mm)": 1.5, "speed": 1.25, "tool": "01"}
SMALL = 'data "rows.csv" process P { parameter speed  metric force } predict force using linear { keep speed }'


def predict(client, table, prefix="", name="force"):
    requests = [{"id": f"{prefix}{place}", "arguments": row} for place, row in enumerate(table.to_dict("records"))]
    return client.post(f"/openscoring/model/{name}/batch", json={"requests": requests}).json()["responses"]


def tell(client, *rows, name="force"):
    return client.patch(f"/feedback/{name}", json={"rows": rows}, headers=TOKEN)


def told(client, values, prefix="", key="measured", name="force"):
    reply = tell(client, *({"id": f"{prefix}{place}", key: value} for place, value in enumerate(values)), name=name)
    assert reply.status_code == 200, reply.text
    return reply.json()


def force(table):
    feed, speed, noise = table["Feed (mm)"], table.speed, np.random.default_rng(7).normal(0, 0.05, len(table))
    return feed - speed + 5 * feed * speed + (table.tool == "01") + noise


def test_live_error_is_judged_against_validation(client, plant):
    table = plant(60, 5)
    predicted = [one["results"]["predicted_force"] for one in predict(client, table)]
    assert told(client, force(table)[:19])["advice"] == "unknown"
    steady = told(client, force(table))
    assert (steady["advice"], steady["measured"]) == ("keep", 60)
    assert steady["live_error"] == pytest.approx(np.sqrt(((force(table) - predicted) ** 2).mean()))
    assert told(client, [1000])["advice"] == "measure"  # one slip of the pen
    assert told(client, force(table)[:1], key="corrected") == steady
    assert told(client, force(table) + 0.3)["advice"] == "relearn"
    assert 'mm2nn_relearn{model="force"} 1.0' in client.get("/metrics").text


def test_every_page_that_shows_the_grade_follows_the_feedback(client, plant, folder):
    built = summary_of(folder / "force")

    def grades():
        """Each page's grade, and whether it still tells how far the build could be trusted."""
        for page in ("/", "/models/force/", "/models/force/report.html", "/results/force/report.html"):
            main = html.fromstring(client.get(page).text).find(".//main")
            card = main.xpath("section[contains(@class, 'verdict')][not(h3/a='bare')]")[0]
            yield card.get("class").split()[-1], built["verdict"].splitlines()[1][:30] in main.text_content()

    predict(client, table := plant(60, 5))
    assert (told(client, force(table))["advice"], set(grades())) == ("keep", {(built["grade"], True)})
    assert (told(client, [1000])["advice"], set(grades())) == ("measure", {("fair", False)})
    assert (told(client, 2 * force(table))["advice"], set(grades())) == ("relearn", {("poor", False)})


def test_corrections_alone_stay_out_of_the_live_error(client, plant):
    predict(client, table := plant(20, 5))
    found = told(client, force(table) + 1, key="corrected")
    assert (found["advice"], found["corrected"], found["live_error"]) == ("relearn", 20, None)
    assert client.delete("/feedback/force?id=3", headers=TOKEN).json()["advice"] == "unknown"


def test_declined_rows_call_for_relearning_though_the_others_are_right(client, plant):
    table = plant(60, 5)
    table.loc[40:, "tool"] = "new"
    predict(client, table)
    found = told(client, force(table))
    assert (found["advice"], found["measured"], found["unlearned"]) == ("relearn", 40, 60)


def test_drift_asks_for_measurements(client, plant):
    predict(client, plant(300, 5).assign(speed=1.01))
    found = client.get("/feedback/force").json()
    assert found["advice"] == "measure" and "speed" in found["drifting"]


@pytest.mark.parametrize(
    ("row", "status", "words"),
    [
        ({"id": "other", "measured": 1}, 404, 'no prediction "other"'),
        ({"id": 0}, 400, "needs a value"),
        ({"id": 0, "measured": "12 N"}, 400, "finite number"),
        ({"id": 0, "measured": 1e300}, 400, "finite number"),
        ({"id": 0, "measured": 1, "corected": 2}, 400, "corected"),
        ({"id": 1, "measured": 1, "arguments": ROW | {"note": "x" * 20_000}}, 400, "16,000 bytes"),
    ],
)
def test_a_bad_row_stores_nothing(client, plant, row, status, words):
    predict(client, plant(1, 5))
    reply = tell(client, {"id": 0, "measured": 9}, row)
    assert reply.status_code == status and words in reply.json()["message"]
    assert client.get("/feedback/force").json()["unlearned"] == 0


def test_feedback_needs_the_token(client):
    assert client.patch("/feedback/force", json={"rows": [{"id": 0, "measured": 9}]}).status_code == 401
    assert client.delete("/feedback/force?id=0").status_code == 401


def test_it_outlasts_the_service_and_a_build(folder, plant):
    with TestClient(create_app(folder / "force", token="secret"), "http://localhost") as client:
        client.post("/openscoring/model/force", json={"id": "single", "arguments": ROW})
        tensors = [{"name": key, "datatype": "BYTES", "shape": [2], "data": [ROW[key]] * 2} for key in ROW]
        client.post("/v2/models/force/infer", json={"id": "lot", "inputs": tensors})
        assert tell(client, {"id": "lot/2", "measured": 9}).json()["measured"] == 1
        client.post("/openscoring/model/force", json={"id": "last", "arguments": ROW})
    mm2nn.build(SMALL, folder, plant(30, 6).assign(force=force))
    with TestClient(create_app(folder, token="secret"), "http://localhost") as client:
        found = tell(client, {"id": "single", "measured": 9}, {"id": "last", "measured": 9}).json()
    assert (found["unlearned"], found["measured"]) == (3, 0)  # they say nothing of the new version's error


def test_a_bias_of_one_typical_error_is_found_and_charted(client, plant, folder):
    predict(client, table := plant(90, 5))
    steady = told(client, force(table)[:60])
    assert [one["name"] for one in steady["checks"]] == ["error", "bias", "coverage", "skill"]
    shifted = told(client, force(table) + steady["validated_error"] * (table.index >= 60))
    assert (steady["advice"], shifted["advice"]) == ("keep", "relearn")
    assert shifted["live_error"] < 1.5 * shifted["validated_error"]
    page = html.fromstring(client.get("/models/force/").text)
    assert len(page.xpath("//figure[@class='control']//circle[not(@class)]")) == 90
    assert page.get_element_by_id("forget").text.endswith(f"--latest {shifted['shifted_rows']}")
    assert mm2nn.gather_feedback(folder / "force").account.endswith(f"--forget --latest {shifted['shifted_rows']}")


def test_feedback_follows_a_renamed_result_and_no_other(folder, results, plant):
    with TestClient(create_app(folder, token="secret"), "http://localhost") as client:
        predict(client, plant(3, 5))
        told(client, [9, 9])
    shutil.copytree(folder / "force", folder / "twin")
    shutil.copytree(results[1], folder / "other")
    (folder / "force").rename(away := folder.with_name("archived"))
    twin = mm2nn.gather_feedback(folder / "twin")
    assert twin.health.unlearned == 0 and "--from" in twin.account and ".force." in twin.account
    away.rename(folder / "press")
    assert [mm2nn.gather_feedback(folder / name).health.unlearned for name in ("twin", "other", "press")] == [0, 0, 2]
    assert ".press." not in mm2nn.gather_feedback(folder / "twin").account
    with TestClient(create_app(folder, token="secret"), "http://localhost") as client:
        assert tell(client, {"id": 2, "measured": 9}, name="press").json()["unlearned"] == 3


def test_a_result_that_is_copied_over_a_name_leaves_its_feedback_to_the_model_that_had_it(folder, results, plant):
    def unlearned(*arguments, **options):
        return mm2nn.gather_feedback(*arguments, **options).health.unlearned

    with TestClient(create_app(folder, token="secret"), "http://localhost") as client:
        predict(client, plant(3, 5))
        told(client, [9, 9])
        left = feedback.path_of(folder / "force")
        shutil.copytree(results[1], folder / "force", dirs_exist_ok=True)
        predict(client, plant(1, 5), "late")
    with TestClient(create_app(folder, token="secret"), "http://localhost") as client:
        assert tell(client, {"id": 2, "measured": 9}).status_code == 404
    assert unlearned(folder / "force") == 0
    with pytest.raises(mm2nn.InputError, match=left.name):
        mm2nn.learn(folder / "force")
    assert unlearned(folder / "force", left, adopt=True) == 2
    assert unlearned(shutil.copytree(results[0], folder / "moved" / "force"), folder) == 2
    assert left.name not in mm2nn.gather_feedback(folder / "force").account
    backup = mm2nn.gather_feedback(shutil.copytree(results[0], folder / "backup"))
    assert backup.health.unlearned == 0 and left.name in backup.account


def test_a_copy_that_takes_the_originals_name_is_told_of_both_ones_feedback(folder, results, plant):
    shutil.copytree(folder / "force", folder / "backup")
    with TestClient(create_app(folder, token="secret"), "http://localhost") as client:
        for name, values in (("force", [9, 9]), ("backup", [8])):
            predict(client, plant(2, 5), name=name)
            told(client, values, name=name)
    own, shared = (feedback.path_of(folder / name) for name in ("backup", "force"))
    (folder / "force").rename(folder / "old")
    (folder / "backup").rename(folder / "force")
    found = mm2nn.gather_feedback(folder / "force")
    assert found.health.unlearned == 2 and own.name in found.account and "old once had" in found.account
    assert shared.name in mm2nn.gather_feedback(folder / "old").account
    assert mm2nn.gather_feedback(folder / "force", own).health.unlearned == 3

    keep_current(folder / "force", Summary.read(folder / "force"))
    shutil.copytree(results[1], folder / "force", dirs_exist_ok=True)
    for version, rows in ((1, 3), (2, 0)):
        mm2nn.rollback(folder / "force", version)
        assert mm2nn.gather_feedback(folder / "force").health.unlearned == rows


def test_a_build_under_a_renamed_results_old_name_does_not_take_its_feedback(folder, plant):
    with TestClient(create_app(folder, token="secret"), "http://localhost") as client:
        predict(client, plant(3, 5))
        told(client, [9, 9])
    (folder / "force").rename(folder / "press")
    (folder / "force.monitor").mkdir()
    mm2nn.build(SMALL, folder, plant(30, 6).assign(force=force))
    assert [mm2nn.gather_feedback(folder / name).health.unlearned for name in ("force", "press")] == [0, 2]
    assert [one.name for one in folder.glob("*.monitor")] == ["press.monitor"]


def test_feedback_is_found_by_a_result_that_was_built_again_and_then_moved(folder, plant, tmp_path_factory):
    with TestClient(create_app(folder, token="secret"), "http://localhost") as client:
        predict(client, plant(3, 5))
        told(client, [9, 9])
    mm2nn.build(SMALL, folder, plant(30, 6).assign(force=force))
    moved = (folder / "force").rename(tmp_path_factory.mktemp("moved") / "force")
    found = mm2nn.gather_feedback(moved, folder)
    assert (found.added, found.health.measured, found.health.unlearned) == (2, 0, 2)


def test_feedback_comes_home_with_one_command_and_each_row_once(start, folder, results, plant, tmp_path, monkeypatch):
    home, (_, edge) = shutil.copytree(results[0], tmp_path / "home" / "force"), start()
    address = str(edge.base_url)

    def fetched(source=address):
        done = CliRunner().invoke(app, ["feedback", str(home), "--from", str(source)], catch_exceptions=False)
        assert done.exit_code == 0
        return stored(home.parent)

    predict(edge, plant(3, 5))
    told(edge, [9, 10])
    assert edge.get("/feedback/force/store").status_code == 401
    monkeypatch.setenv("MM2NN_TOKEN", "wrong")
    with pytest.raises(mm2nn.InputError, match="401"):
        mm2nn.gather_feedback(home, address)
    monkeypatch.setenv("MM2NN_TOKEN", "secret")
    assert fetched() == fetched() == fetched(folder) == [9, 10]
    told(edge, [8, 10, 11])
    assert fetched(feedback.path_of(folder / "force")) == [10, 8, 11]
    for place, source in enumerate((address, folder)):
        renamed = shutil.copytree(results[0], tmp_path / str(place) / "press")
        assert mm2nn.gather_feedback(renamed, source).added == 3
        with pytest.raises(mm2nn.InputError, match="no feedback"):
            mm2nn.gather_feedback(shutil.copytree(results[1], renamed.with_name("stranger")), source)
    shutil.copy(own := feedback.path_of(folder / "force"), own.with_name(own.name.replace("force", "twin")))
    with pytest.raises(mm2nn.InputError, match="several copies"):
        mm2nn.gather_feedback(renamed, folder)
    with pytest.raises(mm2nn.InputError, match="no version"):
        mm2nn.gather_feedback(shutil.copytree(results[1], tmp_path / "elsewhere" / "force"), folder)


def test_limits(client, plant, monkeypatch):
    monkeypatch.setattr(feedback, "MOST_PREDICTIONS", 3)
    monkeypatch.setattr(feedback, "MOST_OUTCOMES", 2)
    predict(client, plant(5, 5))
    assert [tell(client, {"id": id, "measured": 9}).status_code for id in range(1, 5)] == [404, 200, 200, 400]


def test_a_full_disk_refuses_feedback_and_keeps_what_was_stored(client, plant):
    predict(client, plant(2, 5))
    told(client, [9])
    with full_disk():
        assert tell(client, {"id": 1, "measured": 9}).status_code == 503
    assert client.get("/feedback/force").json()["unlearned"] == 1
    assert told(client, [9, 9])["unlearned"] == 2


def test_a_broken_store_stops_no_scoring(client, folder, plant):
    feedback.path_of(folder / "force").write_text("not a database" * 100)
    assert "results" in predict(client, plant(1, 5))[0]
    assert "can't use" in tell(client, {"id": 0, "measured": 9}).json()["message"]
    assert client.get("/metrics").status_code == client.get("/models/force/").status_code == 200


def stored(folder):
    with feedback.open_store(folder / "force") as store:
        return [one.measured for one in store.since(0)]


@pytest.mark.parametrize("extra", [{}, {"arguments": ROW}, {"arguments": ROW | {"operator": "B"}}])
def test_parts_with_one_id_and_the_same_settings_each_keep_their_measurement(client, folder, extra):
    for measured in (9, 10, 10):
        client.post("/openscoring/model/force", json={"id": "lot", "arguments": ROW})
        for sent in (measured + 0.5, measured, measured):  # a slip, its amendment, and that once more
            assert tell(client, {"id": "lot", "measured": sent, **extra}).status_code == 200
    assert stored(folder) == [9, 10, 10]
    assert client.delete("/feedback/force?id=lot", headers=TOKEN).json()["measured"] == 2
    assert stored(folder) == [9, 10]


def test_a_row_is_amended_after_its_prediction_is_forgotten_or_its_id_is_used_again(client, folder, plant, monkeypatch):
    monkeypatch.setattr(feedback, "MOST_PREDICTIONS", 2)
    client.post("/openscoring/model/force", json={"id": "lot", "arguments": ROW})
    tell(client, {"id": "lot", "measured": 9})
    predict(client, plant(3, 5))
    tell(client, {"id": "lot", "measured": 10})
    assert stored(folder) == [10]
    client.post("/openscoring/model/force", json={"id": "lot", "arguments": ROW | {"speed": 1.5}})
    tell(client, {"id": "lot", "measured": 11, "arguments": ROW})
    assert stored(folder) == [11]


def test_two_values_for_one_prediction_in_one_request_are_refused(client, folder):
    first, second = ({"id": "lot", "measured": value, "arguments": ROW} for value in (9, 10))
    assert (tell(client, first, second).status_code, stored(folder)) == (400, [])
    assert (tell(client, first, first).status_code, stored(folder)) == (200, [9])


def test_a_prediction_that_was_not_stored_never_leaves_its_measurement_to_an_earlier_one(client, folder):
    def ask(row):
        client.post("/openscoring/model/force", json={"id": "lot", "arguments": row})

    ask(ROW)
    tell(client, {"id": "lot", "measured": 9})
    with full_disk():
        ask(ROW)
        assert tell(client, {"id": "lot", "measured": 10}).status_code == 503
    tell(client, {"id": "lot", "measured": 10})
    ask(ROW | {"note": "x" * 20_000})
    assert (tell(client, {"id": "lot", "measured": 11}).status_code, stored(folder)) == (404, [9, 10])


@pytest.mark.parametrize("kind", ["number", "class"])
def test_the_loop_closes(plant, tmp_path, kind):
    """The line moves to higher feeds, where the process is another; requests give the feed in another unit."""

    def truth(table):
        level = 3 * table.speed + 2 * np.abs(table["Feed (mm)"] - 2)
        if kind == "class":
            return pd.Series(np.where(table["Feed (mm)"] > 2, "chatter", np.where(table.speed > 1.5, "hot", "ok")))
        return level + np.random.default_rng(3).normal(0, 0.05, len(table))

    def run(seed):
        table = plant(100, seed).assign(**{"Feed (mm)": lambda rows: rows["Feed (mm)"] + 1.2})
        asked = table.assign(**{"Feed (cm)": table["Feed (mm)"] / 10}).drop(columns="Feed (mm)")
        predict(client, asked, f"{seed}-", "y")
        return told(client, truth(table), f"{seed}-", name="y")

    table = plant(120, 0)
    table.assign(y=truth(table)).to_csv(tmp_path / "rows.csv", index=False)
    metric = "y: category" if kind == "class" else "y"
    inputs = 'parameter feed [mm] from "Feed (mm)"\nparameter speed'
    (tmp_path / "m.mfg").write_text(
        f'data "rows.csv"\nprocess P {{\n{inputs}\nmetric {metric}\n}}\npredict y {{ hidden 6  keep feed, speed }}\n'
    )
    folder = mm2nn.build(tmp_path / "m.mfg", tmp_path / "out")[0].folder
    with TestClient(create_app(tmp_path / "out", token="secret"), "http://localhost") as client:
        before = run(1)
        assert (before["advice"], before["unlearned"]) == ("relearn", 100)
        done = CliRunner().invoke(app, ["learn", str(folder), "--feedback"], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        deadline = time.monotonic() + 60
        while (now := client.get("/feedback/y").json())["version"] == before["version"]:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        assert (now["unlearned"], now["measured"]) == (0, 0)
        with pytest.raises(mm2nn.InputError, match="no new feedback"):
            mm2nn.learn(folder)
        assert run(2)["live_error"] < before["live_error"] / 5
