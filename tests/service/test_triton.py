"""Triton's own client, with its defaults."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tritonclient.http as triton
from fastapi.testclient import TestClient
from tritonclient.utils import np_to_triton_dtype

import mm2nn
from columns import new_log
from mm2nn.service.app import create_app
from mm2nn.service.binary_tensors import JSON_LENGTH

pytestmark = pytest.mark.slow
ROWS = pd.DataFrame({"Feed (mm)": [1.5, 1.1, np.inf], "speed": [1.25, 1.7, 1.5], "tool": ["01", "A&B", "Fräser"]})


def tensor(name, values, binary=True):
    made = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return made.set_data_from_numpy(values, binary)


def inputs(rows=ROWS):
    return [tensor(name, column.to_numpy()) for name, column in rows.items()]


@pytest.mark.parametrize("serve", ["uvloop"], indirect=True)
def test_the_client_gets_the_models_values(serve, results):
    model = mm2nn.load(results[0])
    expected = model.predict(ROWS)
    with triton.InferenceServerClient(serve().address) as client:
        assert client.is_model_ready("force") and "binary_tensor_data" in client.get_server_metadata()["extensions"]
        for compression in (None, "gzip", "deflate"):
            reply = client.infer("force", inputs(), request_compression_algorithm=compression)
            np.testing.assert_allclose(reply.as_numpy("predicted_force"), expected.predicted_force, rtol=1e-12)
            assert [text.decode() for text in reply.as_numpy("status")] == expected.status.tolist()

        outputs = [triton.InferRequestedOutput("status", False), triton.InferRequestedOutput("predicted_force")]
        feed, tool = tensor("Feed (mm)", np.float32([[1.1]])), tensor("tool", np.array(["01"], object), False)
        wanted = model.predict_row({"Feed (mm)": 1.1, "speed": 1, "tool": "01"})
        for dtype in ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]:
            reply = client.infer("force", [feed, tool, tensor("speed", np.ones(1, dtype))], outputs=outputs)
            assert reply.as_numpy("predicted_force").tolist() == [wanted["predicted_force"]]
            assert reply.get_output("status")["data"] == [wanted["status"]]
        with pytest.raises(triton.InferenceServerException, match="speed"):
            client.infer("force", [feed, tool])


def test_a_sequence_is_a_soft_sensors_stream_and_its_start_forgets_the_history(column, tmp_path):
    shutil.copytree(column, tmp_path / "butane")
    log, found = new_log(60), []
    with TestClient(create_app(tmp_path), "http://localhost") as client:
        for start in (0, 20, 40, 0):
            body, length = triton.InferenceServerClient.generate_request_body(
                inputs(log[start : start + 20]), request_id=f"call {start}", sequence_id=7, sequence_start=not start
            )
            reply = client.post("/v2/models/butane/infer", content=body, headers={JSON_LENGTH: str(length)})
            parsed = triton.InferenceServerClient.parse_response_body(
                reply.content, header_length=int(reply.headers[JSON_LENGTH])
            )
            found += parsed.as_numpy("predicted_butane").tolist()
    scored = mm2nn.load(column).predict(log).predicted_butane.tolist()
    np.testing.assert_allclose(found, scored + scored[:20], rtol=1e-12)


def test_what_is_not_served_here_says_where_to_go(client):
    assert "/v2/models/ID" in client.get("/v2/models/force/config").json()["error"]
    assert "/openscoring/model" in client.post("/v2/repository/index").json()["error"]


def test_bytes_that_do_not_fit_their_tensors_are_refused(client):
    def status(body, length):
        headers = {"Inference-Header-Content-Length": str(length)}
        return client.post("/v2/models/force/infer", content=body, headers=headers).status_code

    def changed(place, **fields):
        head = json.loads(body[:length])
        head["inputs"][place].update(fields)
        return (text := json.dumps(head).encode()) + body[length:], len(text)

    body, length = triton.InferenceServerClient.generate_request_body(inputs())
    assert status(body, length) == status(*changed(0)) == 200
    faulty = [
        *((body, wrong) for wrong in ("", "x", -1, length - 1, length + 1, len(body) + 1, "9" * 5000)),
        *((wrong, length) for wrong in (body[:-1], body + b"x", body[:-1] + b"\xff", body.replace(b"\7\0", b"\10\0"))),
        *(changed(0, shape=[4]), changed(0, datatype="FP32"), changed(0, datatype="BYTES")),
        changed(2, datatype="INT32"),
    ]
    assert [status(*one) for one in faulty] == [400] * len(faulty)
