"""The typed summary holds all that a release stored, and a damaged one is refused in words."""

import json
import shutil

import pytest
from starlette.testclient import TestClient

import mm2nn
from mm2nn.analyses.registry import analyses
from mm2nn.results.folder import parse_manifest
from mm2nn.results.summary import Summary, SummaryPart
from mm2nn.service import create_app
from support import summary_of

PACKAGED_IN_FORMAT_1 = {
    *("format_version", "mm2nn", "kind", "name", "version", "seed", "model_sha256", "data_sha256", "rows", "files"),
    *("key_figures", "verdict", "grade", "metric", "unit", "levels", "family", "time", "validation"),
    *("training_inputs", "quality"),
}


@pytest.fixture(scope="module")
def summaries(unpacked):
    found = [summary_of(path.parent) for path in unpacked.glob("out/**/summary.json")]
    assert {one["kind"] for one in found} >= {"predict", "classify", "cycles", "batches", "automaton", "optimize"}
    return [{key: value for key, value in one.items() if key != "exports"} for one in found]


def parsed(summary):
    return Summary.parse(parse_manifest(json.dumps(summary).encode(), "result"), "result")


def untyped_keys(value):
    if isinstance(value, SummaryPart):
        return [*value.model_extra, *untyped_keys(vars(value))]
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [key for part in parts for key in untyped_keys(part)]


def test_each_stored_key_is_a_field_and_is_written_back_as_it_was(summaries):
    for summary in summaries:
        typed = parsed(summary)
        assert type(typed) is analyses()[summary["kind"]].summary_type and untyped_keys(typed) == []
        assert json.dumps(typed.to_json(), sort_keys=True) == json.dumps(summary, sort_keys=True)


def test_the_summary_of_a_package_opens(summaries):
    for summary in (one for one in summaries if analyses()[one["kind"]].scores != "nothing"):
        slim = {key: value for key, value in summary.items() if key in PACKAGED_IN_FORMAT_1}
        assert parsed(slim).to_json() == slim
        assert parsed({**slim, "learning": {"feedback_until": 7}}).learning.feedback_until == 7


def test_a_key_of_a_later_release_is_kept(summaries):
    assert parsed({**summaries[0], "later": [1]}).to_json()["later"] == [1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda summary: summary.pop("verdict"), "lacks verdict"),
        (lambda summary: summary.pop("kind"), "lacks kind"),
        (lambda summary: summary.pop("files"), "is damaged"),
        (lambda summary: summary["context"].pop("inputs"), "lacks context.inputs"),
        (lambda summary: summary["validation"].update(rmse="small"), "wrong value for validation.rmse"),
        (lambda summary: summary.update(kind="foretell"), "`foretell`"),
    ],
)
def test_a_damaged_summary_is_refused_on_every_path(unpacked, tmp_path, monkeypatch, change, cause):
    monkeypatch.setenv("MM2NN_KB", str(tmp_path / "kb"))
    folder, rows = shutil.copytree(unpacked / "out/reused", tmp_path / "out/reused"), unpacked / "third/cuts.csv"
    change(summary := summary_of(folder))
    (folder / "summary.json").write_text(json.dumps(summary))
    for use in (mm2nn.package, mm2nn.rollback, mm2nn.KnowledgeBase().add, lambda one: next(mm2nn.monitor(one, rows))):
        with pytest.raises(mm2nn.InputError, match=cause):
            use(folder)
    with TestClient(create_app(folder.parent), "http://localhost") as client:
        assert cause in client.get("/").text
