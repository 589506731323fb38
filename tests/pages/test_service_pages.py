import json
import re
import shutil
import socket
from urllib.parse import quote

import pytest
from playwright.sync_api import expect
from starlette.testclient import TestClient

import mm2nn
from mm2nn.scoring.files import score_file
from mm2nn.service import create_app
from mm2nn.service.messages import LARGEST_BODY

pytestmark = pytest.mark.slow
BARE = "<i>bare & #1"


@pytest.fixture
def folder(line, tmp_path):
    shutil.copytree(line[0], tmp_path / "served")
    shutil.copy(line[0] / "viscosity/model.pmml", tmp_path / "served" / f"{BARE}.pmml")
    summary = json.loads((line[0] / "y/summary.json").read_bytes())
    summary["validation"]["coverage"] = 0.58
    (tmp_path / "served/y/summary.json").write_text(json.dumps(summary))
    return tmp_path / "served"


@pytest.fixture
def front(page, folder, serve):
    page.goto(serve(folder))
    return page


def test_from_the_front_page_to_a_profiler_and_its_report(front, assert_fits_a_phone):
    assert_fits_a_phone()
    assert "GOOD y is predicted well" in front.inner_text("main")
    front.goto(f"{front.url}models/y")
    expect(front.locator(".place")).to_contain_text("Within the data")
    assert "58%" in front.inner_text(".spread") and "90% interval" not in front.inner_text("#profiler")
    front.wait_for_selector("#profiler[aria-busy=false]")
    assert_fits_a_phone()
    front.get_by_role("link", name="Full report").click()
    assert "How good it is" in front.inner_text("main")
    assert front.goto(front.url.replace("report.html", "data.csv")).status == 404
    front.get_by_role("link", name="All models").click()
    front.get_by_role("link", name="y", exact=True).click()
    expect(front.locator("h1")).to_have_text("y")


def test_a_file_comes_back_as_the_command_scores_it(front, folder, line, tmp_path):
    def upload(name):
        front.select_option("[name=model]", "y")
        front.set_input_files("[type=file]", tmp_path / name)
        front.get_by_role("button", name="Score", exact=True).click()

    line[1].head(5).assign(tool=["01"] * 4 + ["new"]).to_excel(tmp_path / "new.xlsx", index=False)
    score_file(folder / "y", tmp_path / "new.xlsx", tmp_path / "expected.csv")
    with front.expect_download() as download:
        upload("new.xlsx")
    assert download.value.path().read_bytes() == (tmp_path / "expected.csv").read_bytes()
    assert "Predicted 4 of 5 rows" in front.inner_text(".outcome")
    assert '"idle"' in front.inner_text(".needed")

    line[1].drop(columns="idle").to_csv(tmp_path / "short.csv", index=False)
    front.set_input_files("[type=file]", tmp_path / "short.csv")
    expect(front.locator(".outcome")).to_be_empty()
    upload("short.csv")
    expect(front.locator(".outcome.fault")).to_contain_text("idle")
    assert "short.csv" in front.inner_text(".outcome.fault")

    line[1].head(1).assign(b="1,250").to_csv(tmp_path / "unclear.csv", index=False, sep="\t", float_format="%.0f")
    upload("unclear.csv")
    expect(front.locator(".outcome.fault")).to_contain_text("no other cell settles it; save the file as a workbook")


@pytest.mark.parametrize("path", ["", "models/viscosity/"])
def test_an_open_page_never_mixes_two_versions(quick_timers, front, folder, line, tmp_path, path):
    def put_in_place(result):
        shutil.copytree(line[0] / result, tmp_path / "next")
        shutil.rmtree(folder / "viscosity")
        (tmp_path / "next").rename(folder / "viscosity")

    front.goto(front.url + path)
    if not path:
        front.select_option("[name=model]", "viscosity")
    front.set_input_files("[type=file]", line[0].parent / "rows.csv")
    put_in_place("y")
    expect(front.locator("#changed")).to_contain_text("viscosity has changed", timeout=15_000)
    expect(front.locator("#changed")).to_be_visible()
    with front.expect_response("**/scores?*") as refused:
        front.get_by_role("button", name="Score", exact=True).click()
    assert refused.value.status == 409
    for link in front.locator("nav a[href*='stamp=']").all():
        assert front.request.get(link.evaluate("link => link.href")).status == 409

    put_in_place("viscosity")
    expect(front.locator("#changed")).to_be_hidden(timeout=15_000)
    front.get_by_role("button", name="Score", exact=True).click()
    expect(front.locator(".outcome")).to_contain_text("Predicted 200 of 200")


def test_the_examples_of_the_api_are_answered(folder):
    client, answered = TestClient(create_app(folder), "http://localhost"), set()
    for path, requests in client.get("/openapi.json").json()["paths"].items():
        for content in requests.get("post", {}).get("requestBody", {}).get("content", {}).values():
            for name, example in content["examples"].items():
                assert requests["post"]["parameters"][0]["examples"][name] == {"value": name}
                body = {"content" if isinstance(example["value"], str) else "json": example["value"]}
                answered.add((path, name, client.post(re.sub("{.*}", quote(name, ""), path), **body).status_code))
    assert {status for *_, status in answered} == {200} and len(answered) == 5 * 4


def test_a_bare_document_gets_a_form(front, folder):
    front.get_by_role("link", name=BARE).click()
    front.get_by_label("A (mm)").fill("0,5")
    front.get_by_label("twin").fill("0.4")
    front.get_by_role("button", name="Predict").click()
    expected = mm2nn.load(folder / "viscosity").predict_row({"A (mm)": 0.5, "twin": 0.4})["predicted_viscosity"]
    assert float(front.locator("#results td").first.inner_text()) == pytest.approx(expected, rel=1e-4)


def test_a_replaced_document_loses_the_profiler_of_the_old_one(folder):
    shutil.copy(folder / "viscosity/model.pmml", folder / "y/model.pmml")
    client = TestClient(create_app(folder), "http://localhost")
    assert 'id="profiler"' in client.get("/models/viscosity/").text
    assert 'id="profiler"' not in client.get("/models/y/").text


def test_the_pages_stand_behind_the_guard_and_keep_other_files_back(folder):
    (folder / "y/notes.txt").write_text("private")
    client = TestClient(create_app(folder, host="0.0.0.0", token="secret"), "http://localhost")
    for path in ("/", "/models/y/", "/models/y/report.html"):
        assert client.get(path).status_code == 401
        assert client.get(path, auth=("", "secret")).status_code == 200
    client.auth = ("", "secret")
    assert client.post("/models/y/scores", headers={"Origin": "http://other.example"}).status_code == 403
    assert client.post("/models/y/scores", content=bytes(LARGEST_BODY + 1)).status_code == 413
    assert client.post("/models/y/scores", content=b"").status_code == 400
    for path in ("y/data.csv", "y/notes.txt", "z/"):
        assert client.get(f"/models/{path}").status_code == 404


def test_a_second_service_on_a_port_is_told_what_to_do(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as first, pytest.raises(mm2nn.InputError, match="--port"):
        mm2nn.serve(tmp_path, port=first.getsockname()[1])
