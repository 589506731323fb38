import socket
from contextlib import ExitStack
from threading import Thread

import numpy as np
import pytest
import uvicorn
from playwright.sync_api import sync_playwright

import mm2nn
from mm2nn.service import create_app
from plants import uniform
from support import require

MODEL = """
data "rows.csv" { group by "run" }
process Mix { parameter a [mm] from "A (mm)"  parameter twin  metric viscosity }
process Bake {
    parameter b  parameter tool: category  parameter load = b * column("</script><b>k")  parameter idle
    metric y [J]  metric grade: category
}
flow Mix -> Bake
predict viscosity using linear { keep a, twin }
predict y { inputs viscosity, load, tool, idle  keep idle  hidden 3 }
predict grade using linear { inputs b, tool  keep tool }
"""
ILLEGIBLE = """async () => {
  await new Promise(requestAnimationFrame);
  const all = (selector) => [...document.querySelectorAll(selector)].filter((one) => one.checkVisibility());
  const size = (text, { a, b }) => parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
  const isCut = (one) => one.scrollWidth > one.clientWidth;
  const isHinted = (one) => parseFloat(getComputedStyle(one, "::before").height) > 0;
  return [
    ...all("svg text").filter((text) => size(text, text.getScreenCTM()) < 8),
    ...all(".scroll, pre").filter((one) => isCut(one) !== isHinted(one)),
    ...all(".scroll:has(> .panels)").filter(isCut),
  ].map((one) => one.textContent.slice(0, 80));
}"""
TOOLS = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>", "01"]


@pytest.fixture(scope="session")
def line(tmp_path_factory):
    """The folder of results, and their rows. `twin` follows `a`, and `idle` does nothing."""
    folder, (table, noise) = tmp_path_factory.mktemp("line"), uniform(200, ["a", "b", "k", "idle", "twin"])
    table["twin"] = table.a + 0.1 * table.twin
    table["tool"] = np.resize(TOOLS, 200)
    table["viscosity"] = 3 + table.a + 0.05 * noise
    table["y"] = 4 * table.viscosity + 2 * table.b * table.k + (table.tool == "01") + 0.1 * noise[::-1]
    table["grade"] = np.where(table.b + 0.2 * noise > 0, "<b>good", "bad")
    table = table.rename(columns={"a": "A (mm)", "k": "</script><b>k"}).assign(run=range(200))
    table.to_csv(folder / "rows.csv", index=False)
    (folder / "m.mfg").write_text(MODEL)
    mm2nn.build(folder / "m.mfg", folder / "out")
    return folder / "out", table


@pytest.fixture(scope="module")
def browser():
    """Playwright occupies the thread's event loop, so it must end before other tests run."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"))


@pytest.fixture
def page(browser):
    """A tablet. A script's error, a breach of the page's policy or a dialog fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 768, "height": 1024}, has_touch=True) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        yield page
    assert not faults


@pytest.fixture
def quick_timers(page):
    """For a page that asks the service for news every second or two."""
    page.add_init_script("{ const wait = setTimeout; setTimeout = (call, ms) => wait(call, Math.min(ms ?? 0, 200)); }")


@pytest.fixture
def serve():
    """Serves a folder until the test ends, and gives its address."""

    def start(folder):
        server = uvicorn.Server(uvicorn.Config(create_app(folder), log_level="warning", ws="none"))
        listener = ending.enter_context(socket.create_server(("127.0.0.1", 0)))
        (thread := Thread(target=server.run, args=([listener],))).start()
        ending.callback(thread.join)
        ending.callback(setattr, server, "should_exit", True)
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    with ExitStack() as ending:
        yield start


@pytest.fixture
def assert_fits_a_phone(page):
    """No label is tiny, no small chart is cut off, and just what scrolls says so."""

    def check():
        page.set_viewport_size({"width": 390, "height": 700})
        assert page.evaluate(ILLEGIBLE) == []
        assert page.evaluate("document.documentElement.scrollWidth") == 390

    return check
