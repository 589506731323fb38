import json

import numpy as np
import pandas as pd
import pytest

import mm2nn
from plants import built, uniform
from predictors import assert_same
from support import few_trees

pytestmark = pytest.mark.slow


def settle(page):
    page.wait_for_selector("#profiler[aria-busy=false]")


def show(page, folder):
    page.goto((folder / "report.html").as_uri())
    settle(page)


def box(page, label):
    return page.get_by_role("spinbutton", name=label, exact=True)


def columns(page):
    return ["A (mm)" if label == "a" else label for label in page.evaluate("profiler.cards.map((c) => c.input.label)")]


def assert_as_the_engine(page, folder, table):
    expected = mm2nn.load(folder).predict(table)
    found = page.evaluate("(rows) => rows.map(profiler.predict)", table[columns(page)].to_numpy().tolist())
    assert_same(pd.DataFrame(found, columns=expected.columns), expected)


def assert_the_bars_are_the_effects(page, folder, scale):
    settings = dict(zip(columns(page), page.evaluate("profiler.cards.map((c) => c.value)"), strict=True))
    scored = mm2nn.load(folder).predict_row(settings, explain=True)
    base, *rows, _ = page.locator(".effects tbody tr").all()
    shown = {f"effect_{row.inner_text().split()[0]}": float(row.get_attribute("data-value")) for row in rows}
    shown[f"base_{folder.name}"] = float(base.get_attribute("data-value"))
    assert shown == pytest.approx(
        {name: scale * scored[name] for name in scored if name.startswith(("effect_", "base_"))}
    )


@pytest.mark.parametrize("metric", ["y", "grade"])
def test_a_report_stands_alone_and_gives_the_engines_values(page, line, metric):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    show(page, line[0] / metric)
    assert_as_the_engine(page, line[0] / metric, line[1].assign(b=1.5 * line[1].b))
    assert requests == [page.url]
    assert page.inner_text(".spread").startswith("90% interval" if metric == "y" else "chance of <b>good: ")
    assert set(page.get_by_role("combobox", name="tool").locator("option").all_inner_texts()) == set(line[1].tool)
    assert page.evaluate("document.documentElement.scrollWidth") <= 768
    assert_the_bars_are_the_effects(page, line[0] / metric, 100 if metric == "grade" else 1)
    page.set_viewport_size({"width": 1200, "height": 500})
    page.locator(".card").last.scroll_into_view_if_needed()
    assert 0 < page.locator(".effects").bounding_box()["y"] < 300
    assert page.locator(".effects .mark").count() > 1
    assert page.evaluate("""(() => {
        const card = new Card({ label: "on", low: 0, high: 1, whole: true }, () => {});
        return card.show(1), card.span;
    })()""") == [0, 1]


@pytest.mark.parametrize("family", ["best", "bayes"])
@few_trees()
def test_other_families(page, tmp_path, family):
    table, noise = uniform(90, "ab")
    table["y"] = np.sin(3 * table.a) + (table.b > 0) + 0.1 * noise
    folder = built(tmp_path, table, f"predict y using {family}" + " { hidden 3 }" * (family == "best")).folder
    show(page, folder)
    assert_as_the_engine(page, folder, table.assign(**{"A (mm)": table.a}))


def test_touching_a_slider_moves_the_prediction_the_curves_and_the_map(page, line):
    show(page, line[0] / "y")

    def state():
        curve = page.locator(".curve").last.get_attribute("points")
        return page.inner_text(".predicted"), curve, page.locator(".here").get_attribute("cx")

    before, slider = state(), page.get_by_role("slider").first
    slider.tap(position={"x": 0.8 * slider.bounding_box()["width"], "y": 20})
    settle(page)
    assert all(old != new for old, new in zip(before, state(), strict=True))
    shown = [control.input_value() for control in page.locator(".card label :is(input, select)").all()]
    expected = mm2nn.load(line[0] / "y").predict_row(dict(zip(columns(page), shown, strict=True)))
    assert float(page.inner_text(".predicted").removesuffix(" J")) == pytest.approx(expected["predicted_y"], rel=1e-3)
    page.get_by_role("button", name="Reset").tap()
    settle(page)
    assert state() == before


def test_leaving_the_data_is_marked(page, line):
    show(page, line[0] / "viscosity")
    assert "Within the data" in page.inner_text(".place")
    box(page, "a [mm]").fill("0.7")
    box(page, "twin").fill("-0.7")
    assert "a (A (mm)) and twin are in an unusual combination" in page.inner_text(".place")
    box(page, "twin").fill("0.7")
    assert "Within the data" in page.inner_text(".place")
    box(page, "a [mm]").fill("30")
    assert "Outside the data. a was only seen from" in page.inner_text(".place")
    for typed, meant in {"2,5": 2.5, "-1,250": -1.25, "1,250.5": 1250.5, "1.250,5": 1250.5, "1 250": 1250}.items():
        box(page, "twin").clear()
        box(page, "twin").press_sequentially(typed)
        assert page.evaluate("profiler.cards.find((card) => card.input.label === 'twin').value") == meant
    box(page, "twin").fill("1,2,3")
    assert box(page, "twin").get_attribute("aria-invalid") == "true"


def test_after_going_back_the_controls_and_the_prediction_agree(page, line):
    show(page, line[0] / "viscosity")
    box(page, "a [mm]").fill("0.7")
    box(page, "twin").fill("0.7")
    page.goto((line[0] / "y/report.html").as_uri())
    page.go_back()
    settle(page)
    shown = [box(page, label).input_value() for label in ("a [mm]", "twin")]
    assert [float(one.input_value()) for one in page.get_by_role("slider").all()] == pytest.approx(
        page.evaluate("profiler.cards.map((card) => card.value)"), abs=0.011
    )
    expected = mm2nn.load(line[0] / "viscosity").predict_row(dict(zip(["A (mm)", "twin"], shown, strict=True)))
    assert float(page.inner_text(".predicted")) == pytest.approx(expected["predicted_viscosity"], rel=1e-3)
    assert ("Within the data" in page.inner_text(".place")) == (expected["status"] == "ok")


def test_importance_is_the_change_that_the_true_process_has(line):
    def changes(metric):
        found = json.loads((line[0] / metric / "summary.json").read_bytes())["importance"]
        return {entry["name"]: entry["change"] for entry in found}

    found = changes("y")
    assert list(found.values()) == sorted(found.values(), reverse=True)
    assert found["tool"] == pytest.approx(np.sqrt(4 / 9), rel=0.2)
    assert found["b"] == pytest.approx(2 * np.sqrt(2) / 3, rel=0.2)
    assert found["idle"] < 0.1
    assert changes("grade")["b"] > 3 * changes("grade")["tool"]
