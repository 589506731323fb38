"""The service's request rate beside an empty FastAPI endpoint's, and its answers while models are swapped."""

import argparse
import asyncio
import json
import math
import os
import re
import secrets
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

import mm2nn

SAMPLE = Path(__file__).resolve().parent.parent / "samples" / "milling"
CONNECTIONS, ROUNDS, REQUESTS_A_ROUND = 32, 5, 4000
PATH = "/openscoring/model/energy"
TOKEN = secrets.token_hex()
EMPTY = f"""
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.post("{PATH}")
async def empty():
    return {{}}
uvicorn.run(app, port=int(sys.argv[-1]), log_level="warning", access_log=False, proxy_headers=False)
"""


@contextmanager
def running(*command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = subprocess.Popen(
        [*command, str(port)], env=os.environ | {"MM2NN_TOKEN": TOKEN}, stderr=subprocess.DEVNULL
    )
    try:
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            if process.poll() is not None:
                sys.exit(f"{command[0]} did not start")
            time.sleep(0.1)
        yield port
    finally:
        process.terminate()
        process.wait()


def request(method, body):
    head = f"{method} {PATH} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    return f"{head}Authorization: Bearer {TOKEN}\r\n\r\n".encode() + body


async def exchange(connection, message):
    reader, writer = connection
    writer.write(message)
    head = await reader.readuntil(b"\r\n\r\n")
    return int(head[9:12]), await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))


async def fire(port, messages, total):
    """The rate, and each reply with the place of its message."""
    numbers, replies = iter(range(total)), []

    async def caller():
        connection = await asyncio.open_connection("127.0.0.1", port)
        for number in numbers:
            place = number % len(messages)
            replies.append((place, *await exchange(connection, messages[place])))
        connection[1].close()

    started = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(CONNECTIONS)))
    return total / (time.perf_counter() - started), replies


async def fire_while_swapping(port, messages, total, documents, served):
    """Versions come in turn by upload and by replacing the file, with a broken upload before each."""
    firing = asyncio.create_task(fire(port, messages, total))
    swap = 0
    while not firing.done():
        connection, document = await asyncio.open_connection("127.0.0.1", port), documents[(swap + 1) % 2]
        assert (await exchange(connection, request("PUT", document[:-99])))[0] == 400
        if swap % 3:
            assert (await exchange(connection, request("PUT", document)))[0] == 200
        else:
            (served / ".next").write_bytes(document)
            (served / ".next").replace(served / "energy.pmml")
        connection[1].close()
        swap += 1
        await asyncio.sleep(0.7)
    return swap, firing.result()[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--models", type=Path, nargs=2, help="two builds of the milling sample's energy; else built")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        served = Path(scratch, "served")
        results = options.models or [
            mm2nn.build(SAMPLE / "model.mfg", Path(scratch, str(seed)), seed=seed)[0].folder for seed in (0, 1)
        ]
        models = [mm2nn.load(result) for result in results]
        table = pd.read_csv(SAMPLE / "cuts.csv")[[field.column for field in models[0].predictor.program.fields]]
        expected = [model.predict(table).predicted_energy.tolist() for model in models]
        rows = table.to_dict("records")
        messages = [request("POST", json.dumps({"id": at, "arguments": row}).encode()) for at, row in enumerate(rows)]
        shutil.copytree(results[0], served / "energy")
        command = Path(sys.executable).with_name("mm2nn"), "serve", served, "--port"

        with running(sys.executable, "-c", EMPTY) as empty, running(*command) as ours:
            rates = [
                [asyncio.run(fire(port, messages, REQUESTS_A_ROUND))[0] for port in (empty, ours)]
                for _ in range(ROUNDS)
            ]
        print(f"empty endpoint: {statistics.median(empty for empty, _ in rates):,.0f} requests a second")
        print(f"mm2nn: {statistics.median(ours for _, ours in rates):,.0f} requests a second")
        ratios = sorted(ours / empty for empty, ours in rates)
        print(f"ratio: {statistics.median(ratios):.2f} (from {ratios[0]:.2f} to {ratios[-1]:.2f})", flush=True)

        documents = [(result / "model.pmml").read_bytes() for result in results]
        shutil.rmtree(served / "energy")
        (served / "energy.pmml").write_bytes(documents[0])
        with running(*command) as port:
            swaps, replies = asyncio.run(fire_while_swapping(port, messages, options.requests, documents, served))

    def judged(place, status, body):
        if status != 200:
            return "error"
        answer = json.loads(body)
        for version, values in enumerate(expected):
            if answer["id"] == place and math.isclose(
                answer["results"]["predicted_energy"], values[place], rel_tol=1e-9
            ):
                return f"version {version}"
        return "wrong"

    verdicts = Counter({"error": 0, "wrong": 0})
    verdicts.update(judged(*reply) for reply in replies)
    print(f"{len(replies):,} requests, {swaps} swaps: {dict(verdicts)}")
    sys.exit(bool(verdicts["error"] or verdicts["wrong"]))


if __name__ == "__main__":
    main()
