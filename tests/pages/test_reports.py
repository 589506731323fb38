"""Every analysis gives a report, an account and a summary of one shape."""

import json
import logging
import re
import shlex
import shutil
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from lxml import html
from starlette.testclient import TestClient

import mm2nn
import presses
from mm2nn.analyses.registry import analyses
from mm2nn.scoring.score_recordings import score_recordings
from mm2nn.scoring.watcher import open_watcher
from mm2nn.service import create_app
from support import parse_command

pytestmark = pytest.mark.slow

KINDS = list(analyses())
MODELS = (
    presses.MODEL.replace("parameter load", "parameter load in 1 .. 2") % "" + "optimize { minimize force }",
    """data "strokes.csv" process P { signal x from 2 .. 21  parameter load [kN] from "load [N]" } cycles c of x""",
    """data "lots.csv" { batch "lot" phase "step" } process P { signal heat } batches review""",
    """data "lots.csv" { rate 1 Hz } process P { signal heat } anomalies watch""",
    """data "runs.csv" { rate 100 Hz  batch "run" } process P { signal x  metric health: category }
    classify health from x { window 32  using linear }""",
)


def lots(count, odd, steps=(4.0, 5.0)):
    lot, random = np.repeat(np.arange(count), 20), np.random.default_rng(count)
    heat = 50 + random.normal(size=len(lot)) + 30 * (lot == odd)
    return pd.DataFrame({"lot": lot, "step": np.tile(np.repeat(steps, 10), count), "heat": heat})


def strokes(powers):
    shapes = np.linspace(0, 1, 20) ** np.array(powers)[:, None]
    table = pd.DataFrame(shapes + np.random.default_rng(0).normal(0, 0.005, shapes.shape)).add_prefix("s")
    return pd.concat([pd.DataFrame({"load [N]": np.full(len(table), 500)}), table], axis=1)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder, run = tmp_path_factory.mktemp("kinds"), np.repeat(np.arange(8), 96)
    presses.log([1, 2, 3] * 8).to_csv(folder / "normal.csv", index=False)
    strokes([1, 6] * 15).to_csv(folder / "strokes.csv", index=False)
    lots(20, odd=7).to_csv(folder / "lots.csv", index=False)
    x = np.sin(np.arange(len(run)) * (1 + run % 2)) + np.random.default_rng(0).normal(0, 0.1, len(run))
    pd.DataFrame({"run": run, "x": x, "health": np.where(run % 2, "bad", "good")}).to_csv(folder / "runs.csv")
    built = []
    for text in MODELS:
        (folder / "m.mfg").write_text(text)
        built += mm2nn.build(folder / "m.mfg", folder / "out")
    return {one.summary["kind"]: one for one in built}


def report(result):
    return html.fromstring((result.folder / "report.html").read_bytes()).find(".//main")


def words(text):
    return text.replace("`", "").split()


@pytest.mark.parametrize("kind", KINDS)
def test_a_report_opens_with_its_verdict_and_closes_with_what_to_do(results, kind):
    summary, main = results[kind].summary, report(results[kind])
    _, title, verdict, figures, *_ = main
    assert (title.text, verdict.get("class")) == (summary["name"], f"verdict {summary['grade']}")
    badge, *told = words(verdict.text_content())
    assert badge in ("Good", "Caution", "Poor")
    assert told == words(" ".join(summary["verdict"].splitlines()[:2]))
    assert [one.findtext("dd") for one in figures] == [one["value"] for one in summary["key_figures"]]
    assert len(figures) >= 2
    *findings, data, method, steps = (heading.text for heading in main.findall("h2"))
    assert findings and (data, method, steps) == ("The data", "How it was made", "What to do next")


@pytest.mark.parametrize("kind", KINDS)
def test_the_commands_and_files_that_a_report_names_exist(results, kind):
    main = report(results[kind])
    commands, links = main.xpath("ol[@class='steps']//pre/text()"), main.xpath(".//a/@href")
    assert commands
    for command in commands:
        parse_command(shlex.split(command)[1:])
    for link in links:
        assert main.get_element_by_id(link[1:]).text if link[0] == "#" else (results[kind].folder / link).is_file()


@pytest.mark.parametrize("kind", KINDS)
def test_an_account_begins_with_the_verdict_and_says_what_to_do_before_how_it_was_built(results, kind):
    summary, account = results[kind].summary, results[kind].account
    title, _, verdict = account.partition("\n\n")[0].partition("\n")
    assert title == f"== {summary['name']} ({kind})"
    assert re.sub(r"(?m)^(GOOD: |CAUTION: |POOR: |- )", "", verdict) == summary["verdict"]
    assert account.index("\nNext: ") < account.index("\nrows: read ")
    if kind != "optimize":
        (command,) = re.findall(r"(?m)^(?:Next|Then): .*: mm2nn (.*)", account)
        assert shlex.split(command)[:2] == ["score", str(results[kind].folder)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_report_fits_a_phone(results, kind, page, assert_fits_a_phone):
    page.goto((results[kind].folder / "report.html").as_uri())
    assert_fits_a_phone()


@pytest.mark.parametrize("kind", [kind for kind, one in analyses().items() if one.scores == "recordings"])
@pytest.mark.parametrize("content", [b"", b"[]", b'{"Popen": []}', b'{"array": ""}'])
def test_a_damaged_run_time_model_is_refused(results, kind, content, tmp_path):
    folder = shutil.copytree(results[kind].folder, tmp_path / "result")
    (folder / ("classifier.json" if kind == "classify" else f"{kind}.json")).write_bytes(content)
    with pytest.raises(mm2nn.InputError, match="is damaged"):
        open_watcher(folder)


def test_advice_on_settings_names_its_goal_and_its_model_file(results):
    assert results["optimize"].summary["verdict"].startswith("To minimize force, set load")
    assert report(results["optimize"]).xpath("ol//pre/text()")[-1] == "mm2nn optimize m.mfg -o out"


def test_a_short_test_earns_no_green(results):
    automaton, classify = results["automaton"].summary, results["classify"].summary
    assert (automaton["validation"]["findings"], automaton["grade"]) == ({}, "fair")
    assert (classify["per_run"]["accuracy"], classify["grade"]) == (1, "fair")


def test_a_phase_is_one_however_its_number_is_written(results, tmp_path, caplog):
    assert [phase["phase"] for phase in results["batches"].summary["phases"]] == ["4", "5"]
    lots(4, odd=1, steps=(4, 5)).to_csv(tmp_path / "new.csv", index=False)
    with caplog.at_level(logging.INFO, "mm2nn"):
        score_recordings(results["batches"].folder, str(tmp_path / "new.csv"), tmp_path / "scored.csv")
    assert pd.read_csv(tmp_path / "scored.csv")["anomalous"].tolist() == [0, 1, 0, 0]
    assert "heat" not in caplog.text


def test_cycles_tell_of_a_converted_unit_and_flag_unknown_shapes(results, tmp_path):
    assert "kN" in results["cycles"].summary["notes"][0]
    strokes([1, 0.1, 6]).to_csv(tmp_path / "new.csv", index=False)
    assert score_recordings(results["cycles"].folder, str(tmp_path / "new.csv"), tmp_path / "scored.csv").flagged == 1
    assert pd.read_csv(tmp_path / "scored.csv")["status"].tolist() == ["ok", "unknown", "ok"]


def test_the_clustering_export_scores_here_too(results):
    shapes = pd.read_csv(results["cycles"].folder / "shapes.csv", dtype={"cluster": str})
    scored = mm2nn.load(results["cycles"].folder / "model.pmml").predict(shapes.drop(columns="cluster"))
    assert scored["predicted_cluster"].tolist() == shapes["cluster"].tolist()


def test_a_wrong_name_gets_the_right_one(results):
    out = results["predict"].folder.parent
    for message, call, *arguments in [
        (r'did you mean ".*m\.mfg"', mm2nn.check, out.parent / "m.mgf"),
        (r'did you mean ".*runs\.csv"', mm2nn.init, out.parent / "run.csv", "x"),
        (r'did you mean ".*force"', mm2nn.load, out / "froce"),
        (r'did you mean ".*review"', open_watcher, out / "reveiw"),
        ("name one of .*force, .*review", mm2nn.load, out),
        ("name one of .*force, .*review", open_watcher, out),
        ("is a result of `batches` .*; name a result of `predict`", mm2nn.export, out / "review", "c"),
        ("has one export", mm2nn.export, results["cycles"].folder, "c"),
        ("takes no new data", open_watcher, results["optimize"].folder),
    ]:
        with pytest.raises(mm2nn.InputError, match=message):
            call(*arguments)


@pytest.mark.parametrize(
    ("kind", "file"),
    {"automaton": "normal.csv", "cycles": "strokes.csv", "batches": "lots.csv", "classify": "runs.csv"}.items(),
)
def test_the_service_scores_a_recording_as_the_command_does(results, kind, file, tmp_path):
    folder = results[kind].folder
    client, data = TestClient(create_app(folder.parent), "http://localhost"), folder.parent.parent / file
    front = html.fromstring(client.get("/").text)
    assert not front.find_class("fault")
    assert front.xpath("//h3/a[.=$name]/@href", name=folder.name) == [f"results/{folder.name}/"]
    (needed,) = html.fromstring(client.get(f"/models/{folder.name}/").text).find_class("needed")
    assert {"automaton": '"step"', "cycles": "no. 21", "batches": '"lot"', "classify": '"x"'}[kind] in needed.text
    counts = score_recordings(folder, str(data), tmp_path / "scored.csv")
    reply = client.post(f"/results/{folder.name}/scores", content=data.read_bytes())
    assert (reply.content, reply.headers["X-Rows"]) == ((tmp_path / "scored.csv").read_bytes(), str(counts.rows))
    german = pd.read_csv(data, dtype=str).replace(r"^(-?\d+)\.(?=\d)", r"\1,", regex=True).to_csv(sep=";", index=False)
    back = BytesIO(client.post(f"/results/{folder.name}/scores", content=german).content)
    numbers = (pd.read_csv(back, sep=";", decimal=","), pd.read_csv(tmp_path / "scored.csv"))
    pd.testing.assert_frame_equal(*(table.select_dtypes("number") for table in numbers))
    refusal = client.post(f"/results/{folder.name}/scores?file=other.csv", content=b"a,b\n1,2\n")
    assert (refusal.status_code, refusal.json()["message"][:9]) == (400, "other.csv")
    assert not re.search("`|data block", refusal.json()["message"])


def concluded(results, kind, table, **query):
    """The tone, headline, remarks and items that the page shows for an upload; its curves; each item's stretches."""
    name, client = results[kind].folder.name, TestClient(create_app(results[kind].folder), "http://localhost")
    query = {"stamp": client.get("/stamps").json()[name], **query}
    reply = client.post(f"/results/{name}/conclusion", params=query, content=table.to_csv(index=False))
    if reply.status_code != 200:
        return reply.status_code
    part = html.fromstring(reply.json()["conclusion"])
    _, headline, *remarks = (one.text_content() for one in part.xpath("//section/p"))
    items = {one.text: one.getnext().text_content() for one in part.xpath("//dt")}
    trend, tone = json.loads(part.findtext(".//script")), part.xpath("//section/@class")[0].split()[1]
    curves = {one["title"]: one["values"] for one in trend["series"]}
    marks = {one["label"]: one["spans"] for one in trend["marks"]}
    return tone, headline, " ".join(remarks), items, curves, marks


def test_an_upload_is_given_its_class_unless_the_signal_is_unfamiliar(results):
    def upload(*frequencies, gain=1):
        x = np.sin(np.arange(192 * len(frequencies)) * np.repeat(frequencies, 192))
        x += np.random.default_rng(1).normal(0, 0.1, len(x))
        return concluded(results, "classify", pd.DataFrame({"x": gain * x}))

    assert upload(1)[:2] == ("plain", "health is good.")
    tone, headline, remarks, *_ = upload(2)
    assert (tone, headline) == ("plain", "health is bad.") and "6 of 6" in remarks and "Caution" in remarks
    tone, headline, _, items, curves, marks = upload(1, 2)
    assert headline == "health is good until 1.92 s, then bad."
    assert upload(2, 1, 1, 1, 1, 1, 2)[1] == "health is bad until 1.92 s, then good until 11.52 s, then bad."
    assert (len(curves["x"]), marks["good"][0], marks["bad"][-1]) == (384, [0, 31], [352, 383])
    assert (tone, items["bad"]) == ("doubt", "6 windows, the first at 1.92 s")
    tone, headline, remarks, _, _, marks = upload(1, gain=9)
    assert len(marks["in doubt"]) == 6
    assert tone == "doubt" and "good" not in headline and "sensor" in remarks


def test_an_upload_of_batches_names_the_odd_and_the_running_ones(results):
    table = lots(4, odd=1)[:-12]
    side_by_side = table.iloc[np.lexsort((table.index % 20, table.lot.clip(1)))].assign(
        lot="<i>" + table.lot.astype(str)
    )
    tone, headline, _, items, curves, marks = concluded(results, "batches", side_by_side)
    assert curves["heat"] == pytest.approx(table.heat.tolist()) and marks["<i>1"] == [[20, 39]]
    assert (tone, re.findall(r"<i>\d", headline)) == ("alarm", ["<i>1", "<i>3"])
    assert list(items) == ["<i>1", "<i>3", "<i>0", "<i>2"] and "heat" in items["<i>1"] and "running" in items["<i>3"]
    assert concluded(results, "batches", lots(4, odd=9))[0] == "doubt"  # all are normal, but the review is rough


def test_an_upload_of_cycles_or_a_log_says_what_does_not_fit(results):
    tone, headline, _, items, curves, marks = concluded(results, "cycles", strokes([1, 0.1, 6]))
    assert (list(map(len, curves.values())), marks["unknown shape"]) == ([60], [[1, 1]])
    assert (tone, re.findall(r"\d", headline), next(iter(items))) == ("doubt", ["3", "1"], "unknown shape")
    assert concluded(results, "cycles", strokes([0.1] * 9))[0] == "alarm"
    assert concluded(results, "cycles", strokes([1, 6]))[0] == "plain"
    tone, _, _, items, curves, marks = concluded(results, "automaton", log := presses.faulty(7))
    assert list(marks.values()) == [[[(log.step == 7).argmax()] * 2]] and "step" in curves
    assert tone == "alarm" and ["allow step == 7" in found for found in items.values()] == [True]
    heavier = presses.log([1, 2, 3] * 3).eval("power = 3 * power")
    assert [found.count("allow") for found in concluded(results, "automaton", heavier)[3].values()] == [3]
    log = presses.log([1, 2, 3]).astype(object)
    log.loc[4:5, "power"] = "off"
    assert "2 samples could not be read" in concluded(results, "automaton", log)[2]
    assert concluded(results, "automaton", log[:0]) == 400
    assert concluded(results, "automaton", log, stamp="of another build") == 409


def test_an_upload_of_a_log_marks_its_episode_and_keeps_each_spike(results, monkeypatch):
    monkeypatch.setattr("mm2nn.scoring.recorder.MOST_VALUES", 40)
    log = lots(10, odd=6)
    tone, _, _, items, curves, marks = concluded(results, "anomalies", log)
    (start, end), *_ = marks[next(iter(items))]
    assert (tone, start, list(curves)) == ("alarm", 120, ["anomaly score", "heat"]) and end >= 139
    assert (len(curves["heat"]), max(curves["heat"])) == (20, pytest.approx(log.heat.max()))


def test_the_trend_of_a_log_zooms(results, page, serve, assert_fits_a_phone):
    page.goto((results["anomalies"].folder / "report.html").as_uri())
    page.locator("#trend canvas").scroll_into_view_if_needed()
    box, spans = page.locator("#trend canvas").bounding_box(), [page.inner_text("#trend output")]
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 40)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.75, box["y"] + 40)
    page.mouse.up()
    for button in ("[data-marks]", "#trend button"):
        spans.append(page.inner_text("#trend output"))
        page.locator(button).first.click()
    whole, dragged, episode = ([float(end.split()[0]) for end in span.split(" to ")] for span in spans)
    assert whole == [0, 399] and 150 < dragged[0] < dragged[1] < 310 and 0 < episode[0] < 140 < 160 < episode[1] < 260
    assert page.inner_text("#trend output") == spans[0]

    page.goto(f"{serve(results['batches'].folder)}/results/review/")
    content = lots(9, odd=4).to_csv(index=False).encode()
    page.set_input_files("[type=file]", {"name": "new.csv", "mimeType": "text/csv", "buffer": content})
    page.get_by_role("button", name="Score", exact=True).click()
    page.get_by_role("button", name="Show", exact=True).first.click()
    assert page.inner_text("#trend output") == "51 to 130"
    assert_fits_a_phone()
