import socket
from itertools import islice
from threading import Thread

import pytest
import uvicorn
from playwright.sync_api import expect
from starlette.testclient import TestClient

import mm2nn
from mm2nn.service import create_app
from presses import build, faulty

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return build(tmp_path_factory.mktemp("press"))


def test_findings_appear_by_themselves_and_can_be_marked(out, page, quick_timers, tmp_path):
    table = faulty(7, 8).astype({"step": str}).replace({"step": {"8": "<b>x"}})
    table.to_csv(tmp_path / "a.csv", index=False)
    server = uvicorn.Server(uvicorn.Config(create_app(out), log_level="warning", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        page.get_by_role("link", name="cycle", exact=True).click()
        page.set_input_files("[type=file]", tmp_path / "a.csv")
        page.get_by_role("button", name="Score", exact=True).click()
        expect(page.locator(".outcome")).to_contain_text("with 2 unknown states")
        page.get_by_role("link", name="Dashboard").click()
        expect(page.get_by_text("Nothing watches")).to_be_visible()
        assert len(list(islice(mm2nn.monitor(out / "cycle", tmp_path / "a.csv", follow=True), 2))) == 2
        expect(page.locator("#count")).to_have_text("Findings: 2 open")
        expect(page.locator(".source")).to_contain_text("Press: 3")
        expect(page.locator("#finding-2")).to_contain_text("<b>x")
        page.locator("#finding-2").get_by_role("button", name="Acknowledge").tap()
        expect(page.locator("#count")).to_have_text("Findings: 1 open")
        page.locator("#finding-1").get_by_role("button", name="Mark as normal").tap()
        expect(page.locator("#finding-1 pre")).to_have_text("allow step == 7")
        page.reload()
        expect(page.locator("#finding-2")).to_contain_text("acknowledged")
        server.should_exit = True
        thread.join()
    expect(page.get_by_role("alert")).to_contain_text("out of date")


def test_reports_are_served_and_wrong_marks_are_refused(out):
    client = TestClient(create_app(out), "http://localhost")
    assert 'href="results/cycle/report.html"' in client.get("/").text
    assert client.get("/results/cycle/report.html").content == (out / "cycle/report.html").read_bytes()
    assert client.get("/results/force/data.csv").status_code == 404
    assert client.get("/live/absent/").status_code == 404
    assert client.post("/live/cycle/findings/99/normal").status_code == 404
    assert client.post("/live/cycle/findings/1/lovely").status_code == 422
    assert client.post("/live/cycle/findings/1/open", headers={"Origin": "http://other.test"}).status_code == 403
