import gzip
import io
import json
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

import mm2nn
from mm2nn.common.files import digest_of
from mm2nn.service import catalogue, create_app, messages
from mm2nn.service.served import ServedModel
from support import full_disk

pytestmark = pytest.mark.slow
MODELS = "/openscoring/model"
FORCE = f"{MODELS}/force"
TOKEN = {"Authorization": "Bearer secret"}
ROW = {"Feed (mm)": 1.5, "speed": 1.25, "tool": "01"}


def expected(result):
    return pytest.approx(mm2nn.load(result).predict(pd.DataFrame([ROW])).predicted_force[0], rel=1e-12)


def force(client, name="force"):
    reply = client.post(f"{MODELS}/{name}", json={"arguments": ROW})
    assert reply.status_code == 200, reply.text
    return reply.json()["results"]["predicted_force"]


def batch(client, table, name="force"):
    requests = [{"arguments": row} for row in table.to_dict("records")]
    return client.post(f"{MODELS}/{name}/batch", json={"requests": requests})


def figures(client, name):
    samples = (
        each for family in text_string_to_metric_families(client.get("/metrics").text) for each in family.samples
    )
    return {
        "/".join(value for _, value in sorted(each.labels.items())): each.value for each in samples if each.name == name
    }


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def document(result):
    return (result / "model.pmml").read_bytes()


def test_models_are_listed_and_described(client, results, tmp_path):
    assert [each["id"] for each in client.get(MODELS).json()["responses"]] == ["bare", "force"]
    schema = client.get(FORCE).json()["schema"]
    assert [field["id"] for field in schema["inputFields"]] == list(ROW)
    assert schema["targetFields"] == [{"id": "Force", "dataType": "double", "opType": "continuous"}]
    (downloaded := tmp_path / "force.pmml").write_bytes(client.get(f"{FORCE}/pmml").content)
    assert mm2nn.load(downloaded).predict_row(ROW) == mm2nn.load(results[0]).predict_row(ROW)
    assert client.get(FORCE).json()["properties"]["file.checksum"] == digest_of(downloaded)
    assert client.get(FORCE).headers["X-Application"].startswith("Openscoring/2.")
    assert 'did you mean "force"' in client.get(f"{MODELS}/forse").json()["message"]


def test_every_path_gives_the_models_value(client, results):
    tensors = [{"name": name, "datatype": "BYTES", "shape": [1, 1], "data": [[value]]} for name, value in ROW.items()]
    inferred = client.post("/v2/models/force/infer", json={"inputs": tensors}).json()["outputs"]
    table = client.post(f"{FORCE}/csv", content="Id;tool;speed;Feed (mm)\n007;01;1,25;1,5\n").text
    assert table.startswith("Id;Force;predicted_force;") and "\n007;" in table
    assert [
        force(client),
        force(client, "bare"),
        batch(client, pd.DataFrame([ROW])).json()["responses"][0]["results"]["Force"],
        inferred[0]["data"][0],
        pd.read_csv(io.StringIO(table), sep=";").Force[0],
    ] == [expected(results[0])] * 5
    described = client.get("/v2/models/force").json()["outputs"]
    assert [(each["name"], each["datatype"]) for each in described] == [(e["name"], e["datatype"]) for e in inferred]
    assert (described[0]["datatype"], described[-1]["datatype"]) == ("FP64", "BYTES")


@pytest.mark.parametrize(
    "value", ['""', "null", "NaN", "Infinity", "1e999", "9" * 400, '"12 mm"', "[1]"], ids=lambda v: v[:9]
)
def test_a_bad_value_is_named_and_spoils_only_its_row(client, value):
    bad = json.dumps({"id": "bad", "arguments": ROW}).replace("1.25", value)
    reply = client.post(FORCE, content=bad)
    assert reply.status_code == 400 and "speed" in reply.json()["message"]
    requests = [bad, json.dumps({"arguments": ROW}), '{"arguments": {"tool": "01"}}', "7"]
    first, good, absent, junk = client.post(f"{FORCE}/batch", content=f'{{"requests": [{",".join(requests)}]}}').json()[
        "responses"
    ]
    assert first == {"id": "bad", "message": reply.json()["message"]}
    assert good["results"]["status"] == "ok" and "speed" in absent["message"] and junk["message"]


def test_requests_are_counted_by_route(client):
    force(client)
    client.get("/any/path")
    counts = figures(client, "mm2nn_request_seconds_count")
    assert counts == {"POST//openscoring/model/{id}/200": 1, "GET/none/404": 1}


def test_a_table_fails_whole_and_names_the_row(client):
    reply = client.post(f"{FORCE}/csv", content="tool,speed,Feed (mm)\n01,1.5,1.5\nnew,1.5,1.5\n")
    assert reply.status_code == 400 and reply.json()["message"].startswith("data row 2: tool")


def test_a_tables_texts_stay_text(client):
    table = client.post(f"{FORCE}/csv", content='Id;tool;speed;Feed (mm)\n=1+1;01;1.5;1.5\n"a;b";01;1.5;1.5\n').text
    assert pd.read_csv(io.StringIO(table), sep=";").Id.tolist() == [" =1+1", "a;b"]


def test_tensors_must_fit_their_shape(client):
    tensors = [{"name": name, "datatype": "FP64", "shape": [2], "data": [value]} for name, value in ROW.items()]
    reply = client.post("/v2/models/force/infer", json={"inputs": tensors})
    assert reply.status_code == 400 and "shape" in reply.json()["error"]


def test_drift_and_the_share_outside_follow_the_rows(client, plant):
    batch(client, plant(1000, 5))
    drifts = figures(client, "mm2nn_input_drift")
    assert set(drifts) == {f"{name}/force" for name in ("feed", "speed", "tool", "load")}
    assert max(drifts.values()) < 0.1
    moved = plant(1000, 6).assign(
        speed=[1.5, 1.5, 1.5, 9.0] * 250, **{"Feed (mm)": lambda t: t["Feed (mm)"].clip(1.02, 1.98)}
    )
    client.post(f"{FORCE}/csv", content=moved.to_csv(index=False))
    batch(client, moved, "bare")
    drifts = figures(client, "mm2nn_input_drift")
    assert min(drifts["speed/force"], drifts["load/force"]) > 0.25 > max(drifts["feed/force"], drifts["tool/force"])
    assert figures(client, "mm2nn_outside_range_share") == {"force": 0.25, "bare": 0.25}
    assert figures(client, "mm2nn_rows_total")["bare/flagged"] == 250


def test_a_rebuild_swaps_in_and_a_broken_file_does_not(client, folder, build, results):
    with ThreadPoolExecutor() as pool:
        building = pool.submit(build, folder, 100)
        either = [expected(result) for result in results]
        while (value := force(client)) != either[1]:
            assert value == either[0] and not (building.done() and building.exception())
            time.sleep(0.02)
    (folder / "force" / "model.pmml").write_text("<PMML")
    eventually(lambda: figures(client, "mm2nn_model_broken") == {"force": 1, "bare": 0})
    assert force(client) == either[1]
    assert client.get(f"{FORCE}/pmml").content.endswith(b"PMML>\n")


def test_a_model_goes_with_its_folder(folder, monkeypatch):
    monkeypatch.setattr(catalogue, "GRACE_SECONDS", -1)
    models = catalogue.Catalogue(folder)
    models.scan()
    assert set(models.models) == {"force", "bare"}
    shutil.rmtree(folder / "force")
    models.scan()
    assert set(models.models) == {"bare"}


def test_uploading_and_deleting_lose_nothing(client, folder, results):
    before = {path: path.read_bytes() for path in (folder / "force").iterdir()}
    old, new = map(document, results)
    assert client.put(FORCE, content=new, headers=TOKEN).status_code == 409
    assert client.delete(FORCE, headers=TOKEN).status_code == 409
    assert client.put(f"{MODELS}/bare", content=new[:-99], headers=TOKEN).status_code == 400
    assert force(client, "bare") == expected(results[0])
    assert client.put(f"{MODELS}/bare", content=new, headers=TOKEN).status_code == 200
    assert force(client, "bare") == expected(results[1])
    assert client.delete(f"{MODELS}/bare", headers=TOKEN).status_code == 200
    assert client.get(f"{MODELS}/bare").status_code == 404
    assert {path.read_bytes() for path in (folder / ".replaced").iterdir()} == {old, new}
    assert {path: path.read_bytes() for path in (folder / "force").iterdir()} == before


@pytest.mark.parametrize(
    "name", ["..%2Fout", "%2E%2E", "..%5Cout", ".hidden", "a%00", "a%0A", "C:a", "é" * 150], ids=lambda n: n[:9]
)
def test_ids_stay_in_the_folder(client, folder, results, name):
    before = set(folder.parent.rglob("*"))
    assert client.put(f"{MODELS}/{name}", content=document(results[0]), headers=TOKEN).status_code in (400, 404)
    assert set(folder.parent.rglob("*")) == before


def test_a_link_out_of_the_folder_is_not_served(folder, results):
    (folder / "link.pmml").symlink_to(results[0] / "model.pmml")
    assert "outside" in TestClient(create_app(folder), "http://localhost").get(f"{MODELS}/link/pmml").json()["message"]


def test_an_upload_does_not_write_through_a_link(client, folder, results):
    (outside := folder.parent / "outside.pmml").write_text("mine")
    (folder / "link.pmml").symlink_to(outside)
    assert client.put(f"{MODELS}/link", content=document(results[1]), headers=TOKEN).status_code == 409
    assert outside.read_text() == "mine"


def test_a_full_disk_refuses_an_upload_and_keeps_the_old_model(client, folder, results):
    before = sorted(folder.glob("*.*"))
    with full_disk():
        reply = client.put(f"{MODELS}/bare", content=document(results[1]), headers=TOKEN)
    assert (reply.status_code, "nothing was changed: File too large" in reply.json()["message"]) == (503, True)
    assert (folder / "bare.pmml").read_bytes() == document(results[0])
    assert [path for path in sorted(folder.glob("*.*")) if path.is_file()] == before
    assert force(client, "bare") == expected(results[0])


def test_changes_need_the_token(client, folder):
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic ?"}):
        assert client.delete(f"{MODELS}/bare", headers=headers).status_code == 401
    without = TestClient(create_app(folder), "http://localhost")
    assert without.put(f"{MODELS}/new", headers={"Authorization": "Bearer "}).status_code == 403


def test_another_address_needs_the_token_for_everything(folder):
    with pytest.raises(mm2nn.InputError, match="MM2NN_TOKEN"):
        create_app(folder, host="0.0.0.0")
    client = TestClient(create_app(folder, host="0.0.0.0", token="secret"), "http://localhost")
    for path in (MODELS, "/metrics", "/docs", "/openapi.json", "/v2/health/live"):
        replies = client.get(path), client.get(path, headers=TOKEN), client.get(path, auth=("", "secret"))
        assert [reply.status_code for reply in replies] == [401, 200, 200]


def test_foreign_sites_are_refused(client):
    for name, value in [
        ("Host", "other.example"),
        ("Host", "localhost.other.example"),
        ("Origin", "http://other.example"),
        ("Origin", "http://localhost:9"),
        ("Origin", "null"),
    ]:
        assert client.get(MODELS, headers={name: value}).status_code == 403
    assert client.get(MODELS, headers={"Origin": "http://localhost"}).status_code == 200


def test_bodies_have_a_limit_however_they_come(client, monkeypatch):
    monkeypatch.setattr(messages, "LARGEST_BODY", 1000)
    body, packed = json.dumps({"arguments": ROW}).encode(), {"Content-Encoding": "gzip"}
    assert client.post(FORCE, content=gzip.compress(body), headers=packed).status_code == 200
    body += b" " * 1000
    assert client.post(FORCE, content=body).status_code == 413
    assert client.post(FORCE, content=iter([body])).status_code == 413
    assert client.post(FORCE, content=gzip.compress(body), headers=packed).status_code == 413


@pytest.mark.parametrize("slow", ["predict_rows", "__init__"])
def test_a_slow_batch_or_load_stalls_nothing(client, results, plant, monkeypatch, slow):
    entered, released, original = threading.Event(), threading.Event(), getattr(ServedModel, slow)

    def held(*arguments):
        entered.set()
        assert released.wait(30)
        return original(*arguments)

    monkeypatch.setattr(ServedModel, slow, held)
    with ThreadPoolExecutor() as pool:
        if slow == "predict_rows":
            waiting = pool.submit(batch, client, plant(5, 0))
        else:
            waiting = pool.submit(client.put, f"{MODELS}/bare", content=document(results[1]), headers=TOKEN)
        assert entered.wait(30)
        assert force(client, "bare") == expected(results[0])
        released.set()
        assert waiting.result().status_code == 200


def test_the_docs_need_no_network(client):
    page = client.get("/docs").text
    assert "swagger-ui-bundle.js" in page and "https://" not in page
    assert client.get("/static-offline-docs/swagger-ui-bundle.js").status_code == 200


def test_an_upload_survives_a_kill(start, folder, results):
    process, client = start()
    assert client.put(f"{MODELS}/new", content=document(results[1]), headers=TOKEN).status_code == 201
    process.kill()
    assert force(TestClient(create_app(folder), "http://localhost"), "new") == expected(results[1])


def test_schemathesis_finds_nothing(start, tmp_path):
    _, client = start()
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.id" = "force"\n"path.name" = "force"\n')
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", str(client.base_url.join("/openapi.json"))]
    options = ["--checks", checks, "--seed", "1", "--max-examples", "10", "--phases", "examples,fuzzing"]
    run = subprocess.run(
        [*command, *options, "-H", "Authorization: Bearer secret"], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout


@pytest.mark.parametrize(
    ("written", "back"),
    [
        ({"sep": ";", "decimal": ",", "encoding": "cp1252"}, {"sep": ";", "decimal": ","}),
        ({"sep": ";", "encoding": "utf-8-sig"}, {"sep": ";"}),
        ({"sep": "\t", "decimal": ",", "encoding": "utf-16"}, {"sep": "\t", "decimal": ","}),
        ({"decimal": ","}, {"decimal": ","}),
        ({"sep": " "}, {}),
    ],
)
def test_an_upload_comes_back_in_its_own_form(client, plant, written, back):
    rows = plant(5, 3).assign(note="Güte; 1.5, ok")

    def scored(**form):
        rows.to_csv(file := io.BytesIO(), index=False, **form)
        return client.post("/models/force/scores", content=file.getvalue()).content

    reply, plain = scored(**written), pd.read_csv(io.BytesIO(scored()))
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(reply), **back), plain)
    assert reply.startswith("\ufeff".encode()) == ("encoding" in written)
