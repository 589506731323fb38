"""The service's request rate beside an empty FastAPI endpoint's, its answers while models are swapped, and its limits.

The run of the limits needs Linux.
"""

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
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import pandas as pd

import mm2nn

SAMPLE = Path(__file__).resolve().parent.parent / "samples" / "milling"
CONNECTIONS, ROUNDS, REQUESTS_A_ROUND = 32, 5, 4000
IDLE, OPEN_FILES, BATCH_ROWS, BATCH_BYTES, LONGEST_WAIT = 1_100, 1_024, 200_000, 32_000_000, 30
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
        yield process, port
    finally:
        process.kill()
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


def post(port, path, body, timeout=600):
    """The reply's status, or what became of the connection; and the seconds that it took."""
    connection, started = HTTPConnection("127.0.0.1", port, timeout=timeout), time.perf_counter()
    try:
        connection.request("POST", path, body)
        with connection.getresponse() as reply:
            reply.read()
        return reply.status, time.perf_counter() - started
    except OSError as error:
        return type(error).__name__, time.perf_counter() - started
    finally:
        connection.close()


def peak_megabytes(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e6


def time_to_stop(process):
    started = time.perf_counter()
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        return f"ends with status {process.wait(LONGEST_WAIT)} after {time.perf_counter() - started:.1f} s"
    return f"still runs after {LONGEST_WAIT} s"


def try_the_limits(command, rows, crowds):
    """The largest batches at once; idle connections, under a usual limit on open files; and SIGTERM."""
    single = json.dumps({"arguments": rows[0]}).encode()
    entries = [json.dumps({"arguments": row}, separators=(",", ":")) for row in rows]
    count = min(BATCH_ROWS, (BATCH_BYTES - 20) // (max(map(len, entries)) + 1))
    batch = f'{{"requests":[{",".join(entries[at % len(entries)] for at in range(count))}]}}'.encode()
    with running(*command) as (process, port), ThreadPoolExecutor(max(crowds)) as pool:
        print(f"at rest: {peak_megabytes(process):,.0f} MB; a batch has {count:,} rows in {len(batch) / 1e6:.1f} MB")
        for crowd in crowds:
            sent, singles = [pool.submit(post, port, f"{PATH}/batch", batch) for _ in range(crowd)], []
            while not all(one.done() for one in sent):
                singles.append(post(port, PATH, single))
                time.sleep(0.2)
            waits = [seconds for _, seconds in singles]
            print(
                f"{crowd} at once: peak {peak_megabytes(process):,.0f} MB, {dict(Counter(s.result()[0] for s in sent))}"
                f" in {max(one.result()[1] for one in sent):.0f} s; single rows {dict(Counter(s for s, _ in singles))},"
                f" median {statistics.median(waits) * 1000:.0f} ms, worst {max(waits):.1f} s",
                flush=True,
            )
        for _ in range(4):
            pool.submit(post, port, f"{PATH}/batch", batch)
        time.sleep(1)
        print(f"SIGTERM with 4 batches under way: {time_to_stop(process)}", flush=True)
        process.kill()

    with running("prlimit", f"--nofile={OPEN_FILES}", *command) as (process, port), ExitStack() as held:
        idle = [held.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(IDLE)]
        opened, singles = time.perf_counter(), [post(port, PATH, single, timeout=1) for _ in range(20)]
        print(
            f"beside {IDLE:,} idle connections: {dict(Counter(status for status, _ in singles))},"
            f" median {statistics.median(seconds for _, seconds in singles) * 1000:.1f} ms"
        )
        with suppress(TimeoutError):
            for connection in idle:
                connection.settimeout(LONGEST_WAIT)
                with suppress(ConnectionError):
                    connection.recv(1)
            print(f"the last of them is dropped after {time.perf_counter() - opened:.0f} s")
        held.close()
        held.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(request("POST", single)[:-9])
        time.sleep(0.3)
        print(f"SIGTERM with a caller stalled in mid-body: {time_to_stop(process)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--models", type=Path, nargs=2, help="two builds of the milling sample's energy; else built")
    parser.add_argument("--limits", action="store_true", help="try the limits, and not the rate and the swaps")
    parser.add_argument("--at-once", type=int, nargs="+", default=[1, 4, 16], help="numbers of the largest batches")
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
        if options.limits:
            return try_the_limits(command, rows, options.at_once)

        with running(sys.executable, "-c", EMPTY) as (_, empty), running(*command) as (_, ours):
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
        with running(*command) as (_, port):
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
