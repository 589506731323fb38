"""`mm2nn edit`, as a user runs it, in Chromium."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from rdflib import Graph

from support import ROOT

pytestmark = pytest.mark.slow
MILLING = (ROOT / "samples/milling/model.mfg").read_text(encoding="utf-8")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    """The address and the model's path. At Ctrl-C it must end quietly, and leave nothing behind."""
    folder, scratch = tmp_path_factory.mktemp("plant"), tmp_path_factory.mktemp("scratch")
    shutil.copy(ROOT / "samples/milling/cuts.csv", folder)
    command = [Path(sys.executable).with_name("mm2nn"), "edit", "m.mfg", "--no-browser"]
    environment = {**os.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as process:
        yield re.search(r"http://127\.0\.0\.1:\S+", process.stderr.readline())[0], folder / "m.mfg"
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "Press Ctrl-C to end.\n"
    assert process.returncode == 0
    assert not list(scratch.iterdir())
    assert {path.name for path in folder.iterdir()} <= {"cuts.csv", "m.mfg"}


@pytest.fixture(scope="module")
def tab(browser):
    """One for all tests, since Blockly loads in half the time once a tab has seen it."""
    with browser.new_context(viewport={"width": 1500, "height": 950}) as context:
        yield context.new_page()


@pytest.fixture
def page(editor, tab):
    """Every request must go to the editor and find what it asks for, and the page must meet no error."""
    faults = []
    watchers = {
        "request": lambda request: request.url.startswith(editor[0]) or faults.append(request.url),
        "response": lambda response: response.status == 404 and faults.append(response.url),
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: "Content Security" in message.text and faults.append(message.text),
        "dialog": lambda dialog: (dialog.type == "beforeunload" or faults.append(dialog), dialog.accept()),
    }
    for event, watcher in watchers.items():
        tab.on(event, watcher)
    yield tab
    for event, watcher in watchers.items():
        tab.remove_listener(event, watcher)
    assert not faults


@pytest.fixture
def opened(editor, page):
    address, model = editor

    def open_(text):
        model.unlink(missing_ok=True) if text is None else model.write_bytes(text.encode())
        page.goto(address)
        expect(page.locator("#checks.good, #checks.poor, #hint").locator("visible=true")).to_be_visible()
        return model

    return open_


def block(page, type, text="", where=".blocklySvg"):
    """The last of this type that shows this text; a block holds those after it, so that is the one that is meant."""
    return page.locator(f"{where} g.blocklyBlock.{type}", has_text=re.compile(text.replace(" ", r"\s"))).last


def field(page, text):
    pattern = re.compile(rf"^{re.escape(text)}\W*$".replace(r"\ ", r"\s"))
    return page.locator(".blocklySvg .blocklyEditableField", has_text=pattern).first


def corner(shown):
    """Blockly moves a dropped block to its place only with the next frame."""
    shown.page.evaluate("Blockly.renderManagement.finishQueuedRenders()")
    box = shown.locator("> .blocklyPath").bounding_box()
    return box["x"], box["y"], box["height"]


def drag(page, shown, x, y):
    """Brings its top left corner to this point."""
    left, top, _ = corner(shown)
    page.mouse.move(left + 12, top + 16)
    page.mouse.down()
    page.mouse.move(left + 60, top + 16, steps=3)
    page.mouse.move(x + 12, y + 16, steps=6)
    page.mouse.up()


def take(page, category, type, text, x, y):
    page.get_by_role("treeitem", name=category, exact=True).click()
    drag(page, block(page, type, text, ".blocklyToolboxFlyout"), x, y)


def below(shown):
    x, y, height = corner(shown)
    return x, y + height - 4


def inside(shown):
    x, y, _ = corner(shown)
    return x + 18, y + 24


def pick(page, shown, choice):
    field(page, shown).click()
    page.get_by_role("option", name=choice, exact=True).click()


def save(page):
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#saved")).to_have_text("Saved")


def warns_on_leaving(page):
    return not page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")


def test_a_new_model_is_dragged_together_saved_and_built(page, opened):
    model = opened(None)
    take(page, "Data", "data", "", *below(block(page, "model")))
    expect(page.locator("#text")).to_have_value("data ?\n")
    with page.expect_response(lambda reply: reply.url.endswith("offers") and "cuts" in reply.request.post_data):
        pick(page, "file", "cuts.csv")
    take(page, "Process", "process", "", *below(block(page, "data")))
    take(page, "Columns", "variable", "Energy", *inside(block(page, "process")))
    field(page, "parameter").click()
    page.get_by_role("option", name="metric").click()
    take(page, "Columns", "variable", "Feed rate", *inside(block(page, "process")))
    take(page, "Predict", "predict", "", *below(block(page, "process")))
    pick(page, "default", "linear")
    expect(page.locator("#checks")).to_have_text("No faults. Ready to build energy.")

    page.get_by_role("button", name="Build").click()
    expect(page.locator("#progress")).to_contain_text("Building energy (1 of 1)")
    assert not model.exists()
    assert warns_on_leaving(page)
    save(page)
    page.reload()
    expect(page.frame_locator("#reports iframe").locator("h1")).to_contain_text("energy", timeout=120_000)
    expect(page.locator("#reports code")).to_have_text("mm2nn build m.mfg -o out")
    page.get_by_role("button", name="Back to the blocks").click()
    assert not warns_on_leaving(page)
    assert model.read_text() == (
        'data "cuts.csv"\n\nprocess Production {\n    parameter feed_rate [mm/min] from "Feed rate (mm/min)"\n'
        '    metric energy [J] from "Energy (J)"\n}\n\npredict energy using linear\n'
    )
    with page.expect_download() as download:
        page.get_by_role("button", name="Export OWL").click()
    assert download.value.suggested_filename == "m.owl"
    assert "feed_rate" in map(str, Graph().parse(download.value.path(), format="xml").objects())
    expect(page.locator("#outdated")).to_have_attribute("hidden", "")
    pick(page, "linear", "trees")
    page.get_by_role("button", name="Show old report").click()
    expect(page.locator("#outdated")).to_be_visible()


def test_an_edit_changes_one_place_and_a_fault_marks_its_block(page, opened):
    model = opened(original := "\ufeff" + MILLING.replace("\n", "\r\n"))
    field(page, "Humidity (%)").click()
    page.keyboard.type('Hum "x" */')
    page.keyboard.press("Enter")
    expect(page.locator("#checks li")).to_contain_text("Line 19")
    expect(page.locator("g.faulty")).to_have_class(re.compile(r"\bfrom\b"))
    expect(page.locator("g.faulty")).to_contain_text("Hum")
    page.evaluate("Blockly.getMainWorkspace().getAllBlocks().slice(1).forEach((one) => one.setCollapsed(true))")
    expect(page.locator("g.faulty")).to_be_hidden()
    page.locator("#checks li button").click()
    expect(page.locator("g.faulty")).to_be_visible()
    save(page)
    assert model.read_bytes().decode() == original.replace("Humidity (%)", 'Hum ""x"" */')
    page.get_by_role("button", name="Build").click()
    expect(page.locator("#notice")).to_contain_text("Not built")
    pick(page, 'Hum "x" */', "Humidity (%)")
    expect(page.locator("#notice")).to_be_hidden()
    page.keyboard.press("Control+s")
    expect(page.locator("#checks.good")).to_be_visible()
    expect(page.locator("#saved")).to_have_text("Saved")
    assert model.read_bytes().decode() == original


def test_a_new_name_reaches_the_blocks_that_use_it_and_is_undone_with_them(page, opened):
    text = 'data "cuts.csv" process P {{ parameter {0}: category{1} metric y = {0} /* c */ == "up" }}'
    opened(text.format("strategy", ""))
    for old, new, shown in (("strategy", "1st", "not a name"), ("1st", "way", "No faults")):
        field(page, old).click()
        page.keyboard.type(f"{new}\n")
        expect(page.locator("#checks")).to_contain_text(shown)
    expect(page.locator("#text")).to_have_value(text.format("way", ' from "Strategy"'))
    page.keyboard.press("Control+z")
    page.keyboard.press("Control+z")
    expect(page.locator("#text")).to_have_value(text.format("strategy", ""))


def test_a_pick_takes_the_place_of_the_last_and_never_runs_into_it(page, opened):
    text = """data "cuts.csv" {{ time {}  group by {}  join "cuts.csv" on {} }}
    process P {{ metric energy metric wear }} optimize {{ minimize {}  subject to wear < 2{} }}"""
    opened(text.format('"A"', '"B"', '"C" = "D"', "1 + energy", ""))
    for shown, choice in {
        '"A"': '"Part"',
        '"B"': '"Strategy"',
        '"C" = "D"': '"Part"',
        "1 + energy": "wear",
        "wear < 2": "energy",
    }.items():
        pick(page, shown, choice)
        page.evaluate("Blockly.WidgetDiv.hide()")
    expect(page.locator("#text")).to_have_value(
        text.format('"Part"', '"Strategy"', '"C" = "Part"', "1 + wear", ", energy")
    )


def test_a_block_fits_only_where_the_grammar_has_it_and_is_not_lost_on_save(page, opened):
    model = opened(MILLING)
    take(page, "Predict", "vote", "", *below(block(page, "group_by")))
    expect(page.locator("#checks")).to_contain_text("lies loose")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#notice")).to_contain_text("Not saved: this block lies loose")
    assert warns_on_leaving(page)
    page.keyboard.press("Delete")
    expect(page.locator("#saved")).to_have_text("Saved")
    expect(page.locator("#notice")).to_be_hidden()

    take(page, "Predict", "inputs", "", *below(block(page, "vote")))
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#notice")).to_contain_text("Not saved: fill in")
    assert model.read_text(encoding="utf-8") == MILLING
    pick(page, "input", "feed")
    page.get_by_role("option", name="depth", exact=True).click()
    save(page)
    assert model.read_text(encoding="utf-8") == MILLING.replace("vote", "vote  inputs feed, depth")


def test_a_syntax_error_is_mended_in_the_text_and_a_comment_moves_with_its_block(page, opened):
    lines = ["process P {", "    parameter a  // <b>first</b>", "    parameter b", "    metric y", "}"]
    model = opened("\n".join(lines).replace("metric y", "metric y;"))
    expect(page.locator("#veil")).to_contain_text("line 4")
    page.locator("#checks li button").click()
    page.keyboard.press("Delete")
    expect(page.locator("#veil")).to_be_hidden()
    drag(page, page.locator(".blocklySvg g.variable").first, 700, 500)
    expect(page.locator("#text")).to_have_value("\n".join([lines[0], *lines[2:]]))
    drag(page, page.locator("g.loose"), *below(block(page, "variable", "metric")))
    page.locator(".blocklyCommentIcon").click()
    page.locator(".blocklyTextarea").press("End")
    page.keyboard.type(" */")
    page.keyboard.press("Control+s")
    expect(page.locator("#text")).to_have_value(moved := "\n".join([lines[0], *lines[2:4], f"{lines[1]} */", "}"]))
    expect(page.locator("#saved")).to_have_text("Saved")
    assert model.read_text() == moved


def test_a_comment_opens_whole_and_takes_the_keys_from_its_block(page, opened):
    text = "process P {{\n    parameter a  // {}\n{}\n}}"
    opened(text.format("the first", "    metric y"))
    comment = page.locator(".blocklyTextarea")
    page.locator(".blocklyCommentIcon").click()
    expect(comment).to_be_focused()
    assert comment.bounding_box()["width"] > 0.8 * page.locator(".blocklyTextInputBubble").bounding_box()["width"]
    page.keyboard.type(" ones")
    page.keyboard.press("Backspace")
    expect(page.locator("#text")).to_have_value(text.format("the first one", "    metric y"))
    page.locator(".blocklyCommentIcon").click()

    x, y, _ = corner(block(page, "variable", "metric"))
    page.mouse.click(x + 4, y + 12, button="right")
    page.get_by_text("Add Comment").click()
    expect(comment).to_be_focused()
    page.keyboard.press("Backspace")
    page.keyboard.type("weighed!")
    page.keyboard.press("Backspace")
    expect(page.locator("#text")).to_have_value(text.format("the first one", "    // weighed\n    metric y"))


def test_blocks_follow_the_text_and_all_kinds_can_be_drawn(page, opened):
    opened(MILLING)
    lines = MILLING.replace("[rpm] ", "").replace("humidity [%]", "wet [%] measured").splitlines(keepends=True)
    text = "".join([*lines[:10], "        signal new\n", *lines[10:13], *lines[17:25], *lines[26:]])
    page.locator("#text").fill(text)
    expect(field(page, "wet")).to_be_visible()
    pick(page, "µm", "mm")
    expect(page.locator("#text")).to_have_value(text.replace("µm", "mm"))
    for category in page.get_by_role("treeitem").all():
        category.click()
        expect(
            page.locator(".blocklyToolboxFlyout").locator(".blocklyBlock, .blocklyFlyoutLabel").first
        ).to_be_visible()
    text = "".join(re.sub(r"(?m)^model .*", "", path.read_text("utf-8")) for path in ROOT.glob("samples/*/model.mfg"))
    with page.expect_response("**/blocks"):
        page.locator("#text").fill(text)
    expect(block(page, "classify")).to_be_attached()
    page.evaluate("Blockly.getMainWorkspace().getBlocksByType('model')[0].setFieldValue('All', 'name')")
    expect(page.locator("#text")).to_have_value(f"model All\n\n{text}")
