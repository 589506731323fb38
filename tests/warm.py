"""Runs a Python script in a fork of a process that has imported mm2nn and its libraries. That saves seconds each time.

    python warm.py SOCKET                  serves until its input ends
    python warm.py SOCKET SCRIPT WORD...   runs it, or -c CODE, with this process's folder, environment and streams

The script gets this process's signals, and is killed with it. Tests of how a command stops its workers, and of what it
imports, start a real process.
"""

import json
import os
import resource
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

LIBRARIES = "lightgbm networkx openpyxl pyarrow.csv rdflib scipy.optimize scipy.signal scipy.stats sklearn.ensemble"
OURS = """analyses.batches.build analyses.optimize.build analyses.predict.build building.command comparing.command
drafting knowledge.base knowledge.reuse live.monitor relearning scoring.any_result service shipping.export
shipping.package"""
EXTRAS = {"keras", "tensorflow", "onnx", "onnxruntime", "optuna"}  # tests hide these from commands


def load():
    """All that is the same for each command."""
    from importlib import import_module

    for name in LIBRARIES.split() + [f"mm2nn.{name}" for name in OURS.split()]:
        import_module(name)
    assert not EXTRAS & sys.modules.keys()
    from mm2nn.cli import progress
    from mm2nn.common.units import parse_unit
    from mm2nn.language.syntax import parser
    from mm2nn.reporting.rendering import _environment

    parser(), parse_unit("psi")
    for name in _environment().list_templates(["html", "txt", "svg"]):
        _environment().get_template(name)
    progress.LONGEST_SILENCE = 600  # or what a command prints would depend on the machine's load
    os.fsync = lambda _: None  # as in conftest.py


def serve(address):
    import gc
    import select

    with socket.create_server(address, family=socket.AF_UNIX) as server:
        print(flush=True)
        load()
        gc.freeze()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while select.select([server, sys.stdin], [], [])[0] == [server]:
            with server.accept()[0] as client:
                if not os.fork():
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    client.send(bytes([carry_out(client)]))
                    os._exit(0)


def carry_out(client):
    import runpy
    import traceback
    from threading import Thread

    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
    sys.argv, folder, environment, largest_file = json.loads((heard := client.makefile("rb")).readline())
    Thread(target=relay_signals, args=(heard,), daemon=True).start()
    resource.setrlimit(resource.RLIMIT_FSIZE, largest_file)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[0], status = str(Path(sys.argv[0]).parent), 0
    try:
        if sys.argv[0] == "-c":
            exec(sys.argv.pop(1), {"__name__": "__main__"})  # noqa: S102
        else:
            runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as ending:
        status = ending.code or 0
    except Exception:
        status = traceback.format_exc()
    if isinstance(status, str):
        print(status, file=sys.stderr)
    sys.stdout.flush()
    return 1 if isinstance(status, str) else status


def relay_signals(heard):
    with suppress(ConnectionError):
        while number := heard.read(1):
            os.kill(os.getpid(), number[0])
    os.kill(os.getpid(), signal.SIGKILL)


def ask(address, words):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b" "], [0, 1, 2])
        largest_file = resource.getrlimit(resource.RLIMIT_FSIZE)
        server.sendall(json.dumps([words, str(Path.cwd()), dict(os.environ), largest_file]).encode() + b"\n")
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: server.send(bytes([number])))
        return (server.recv(1) or b"\xff")[0]


if __name__ == "__main__":
    sys.exit(ask(sys.argv[1], sys.argv[2:]) if sys.argv[2:] else serve(sys.argv[1]))
