"""Runs a Python script in a fork of a process that has imported the large libraries, which saves seconds each time.

    python warm.py SOCKET                  serves until its input ends
    python warm.py SOCKET SCRIPT WORD...   runs the script with this process's folder, environment and streams

The script imports mm2nn itself afresh. It gets no signal and no resource limit; tests of those start a real process.
"""

import json
import os
import socket
import sys
from pathlib import Path

LIBRARIES = """jinja2 lightgbm lxml.etree matplotlib.backends.backend_svg matplotlib.figure pandas pint pyarrow.csv
pyecore.resources rdflib scipy.optimize scipy.signal scipy.stats sklearn.ensemble textx typer"""


def serve(address):
    import gc
    import importlib
    import select
    import signal

    with socket.create_server(address, family=socket.AF_UNIX) as server:
        print(flush=True)
        for name in LIBRARIES.split():
            importlib.import_module(name)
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

    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
    sys.argv, folder, environment = json.load(client.makefile())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[0], status = str(Path(sys.argv[0]).parent), 0
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as ending:
        status = ending.code or 0
    except Exception:
        status = traceback.format_exc()
    if isinstance(status, str):
        print(status, file=sys.stderr)
    sys.stdout.flush()
    return 1 if isinstance(status, str) else status


def ask(address, words):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b" "], [0, 1, 2])
        server.sendall(json.dumps([words, str(Path.cwd()), dict(os.environ)]).encode())
        server.shutdown(socket.SHUT_WR)
        return server.recv(1)[0]


if __name__ == "__main__":
    sys.exit(ask(sys.argv[1], sys.argv[2:]) if sys.argv[2:] else serve(sys.argv[1]))
