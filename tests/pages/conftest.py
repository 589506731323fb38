import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import mm2nn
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
