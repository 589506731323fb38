"""Makes an archive of all that a release of mm2nn stores, with the answers that this release gives from it.

    python tests/stored/make.py PATH/bin/mm2nn tests/stored/format-1.tar.xz

format-1.tar.xz was made so with commit 516cd48 and the extra `deep`. Never make it again with a later version: a
release that changes a format adds an archive. The `python` beside the command must import the same mm2nn.

| In the archive | Holds |
|---|---|
| *.mfg, *.xmi and the data | What simulate.py wrote, and a model saved as XMI |
| out/ | The results, with two feedback stores and a journal for each kind of watcher |
| logs/ | The files that the journals follow. They have grown since their monitors stopped. |
| kb/, kb.ttl | A knowledge base, and its export |
| answers/ | What the release printed for them |

Two things are changed afterwards, so that no path of the maker's computer stays inside: the journals name their sources
under /plant, and RocksDB's log files are left out.
"""

import argparse
import json
import os
import re
import shutil
import sqlite3
import subprocess
import tarfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import simulate

NEW_DATA = {  # the results that score each file of new/
    "cuts": ["energy", "finish", "linear", "trees", "gaussian", "best", "logistic", "mean", "reused"],
    "line": ["moisture", "shrinkage", "defect"],
    "press": ["cycle"],
    "strokes": ["strokes"],
    "batches": ["quality", "limits", "pca", "forest", "forecast", "lstm"],
    "vibration": ["health", "health_trees", "health_cnn"],
}
DATA_OF = {result: f"new/{name}.csv" for name, results in NEW_DATA.items() for result in results}
STOPPED_AT = {"energy": 10, "cycle": 117, "strokes": 900, "quality": 80, "health": 1100}  # lines; amid a visit or so
TOKEN = "a token for the fixtures"


class Release:
    def __init__(self, command):
        self.command = command
        self.environment = os.environ | {"MM2NN_KB": "kb", "MM2NN_TOKEN": TOKEN}

    def __call__(self, *arguments, program=None):
        print(*arguments, flush=True)
        words = [program or self.command, *arguments]
        done = subprocess.run(words, env=self.environment, capture_output=True, text=True)
        if done.returncode not in (0, 3):  # 3: some rows were declined
            raise SystemExit(done.stdout + done.stderr)
        return done.stdout

    def python(self, code):
        return self("-c", code, program=self.command.with_name("python"))

    @contextmanager
    def running(self, *arguments, **streams):
        with subprocess.Popen([self.command, *arguments], env=self.environment, text=True, **streams) as process:
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def serving(self):
        with self.running("serve", "out", "--port", "0", stderr=subprocess.PIPE) as process:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
            headers = {"Authorization": f"Bearer {TOKEN}"}
            with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
                yield client


def answer(name, content):
    path = Path("answers", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def build(mm2nn):
    for model in ("mill", "line", "press", "actuator", "lab", "reactor", "spindle"):
        mm2nn("build", f"{model}.mfg", "-o", "out")
    mm2nn("optimize", "optimum.mfg", "-o", "out")
    mm2nn.python(
        "from pathlib import Path; from mm2nn.language import read_model; from mm2nn.metamodels import save\n"
        "for path in Path().glob('*.mfg'): save(read_model(path).root, path.with_suffix('.xmi'))"
    )
    mm2nn("learn", "out/energy", "--data", "second/cuts.csv", "--margin", "1")
    mm2nn("learn", "out/health", "--data", "runs/M2/{health}/*.csv", "--strategy", "si", "--margin", "1")


def give_feedback(client, result, column, table):
    """The first two rows are predicted and never measured, and the third is corrected by an operator."""
    rows = json.loads(table.assign(Concentration=7).to_json(orient="records", date_format="iso"))
    inputs = [field["id"] for field in client.get(f"/openscoring/model/{result}").json()["schema"]["inputFields"]]
    requests = [{"id": f"cut-{row['Cut']}", "arguments": {key: row[key] for key in inputs}} for row in rows]
    client.post(f"/openscoring/model/{result}/batch", json={"requests": requests}).raise_for_status()
    words = [{"id": f"cut-{row['Cut']}", "measured": row[column], "group": row["Part"]} for row in rows[2:]]
    words[0]["corrected"] = words[0].pop("measured")
    return client.patch(f"/feedback/{result}", json={"rows": words}).raise_for_status().json()


def feed_back(mm2nn):
    """Version 3 of `energy` learns one lot of feedback. A second lot, with a new tool in it, stays unlearned."""
    with mm2nn.serving() as client:
        give_feedback(client, "energy", "Energy", simulate.cuts(40, 5, deeper=2))
    mm2nn("learn", "out/energy", "--feedback", "--margin", "1")
    table = simulate.cuts(32, 6, deeper=2)
    table.loc[28:, "Tool"] = "T4"
    with mm2nn.serving() as client:
        for result, column in (("energy", "Energy"), ("finish", "Finish")):
            answer(f"advice/{result}.json", give_feedback(client, result, column, table))


def remember(mm2nn):
    mm2nn("kb", "add", *(f"out/{name}" for name in ("energy", "health", "frugal", "cycle", "strokes", "limits")))
    mm2nn("build", "other_mill.mfg", "-o", "out", "--reuse")
    mm2nn("kb", "export", "kb.ttl")
    entries = "[[one.id, one.name, one.parent, one.context.machine, one.scores] for one in base.entries()]"
    ranked = "[[one.entry.id, one.score] for one in base.suggest('other_mill.mfg')['reused'].ranked]"
    code = f"import json, mm2nn; base = mm2nn.KnowledgeBase(); print(json.dumps([{entries}, {ranked}]))"
    answer("kb.json", mm2nn.python(code))


def follow(mm2nn, result, log):
    """The findings of a monitor that is stopped as soon as it has read the whole file."""
    with mm2nn.running("monitor", f"out/{result}", log, "--follow", stdout=subprocess.PIPE) as process:
        while offset_in(Path(f"out/{result}.monitor/journal.sqlite")) != log.stat().st_size:
            if process.poll() is not None:
                raise SystemExit(f"the monitor of {result} failed")
            time.sleep(0.3)
        time.sleep(0.3)
        process.terminate()
        return [json.loads(line) for line in process.stdout]


def offset_in(journal):
    if not journal.exists():
        return None
    with closing(sqlite3.connect(journal)) as database:
        return database.execute("SELECT max(checkpoint ->> '$.position.offset') FROM sources").fetchone()[0]


def watch(mm2nn):
    """Each journal is kept as it was before its monitor went on, and the answer is what that monitor then found."""
    Path("logs").mkdir()
    for result, count in STOPPED_AT.items():
        log, home = Path(f"logs/{result}.csv"), Path(f"out/{result}.monitor")
        lines = Path(DATA_OF[result]).read_bytes().splitlines(keepends=True)
        log.write_bytes(b"".join(lines[:count]))
        before = follow(mm2nn, result, log)
        shutil.copytree(home, "stopped")
        log.write_bytes(b"".join(lines))
        answer(f"findings/{result}.json", {"before": before, "after": follow(mm2nn, result, log)})
        shutil.rmtree(home)
        Path("stopped").rename(home)
        with closing(sqlite3.connect(home / "journal.sqlite", isolation_level=None)) as database:
            for table in ("sources", "printed", "findings"):
                database.execute(f"UPDATE {table} SET source = ?", [f"/plant/{log}"])
            database.execute("VACUUM")
    with mm2nn.serving() as client:
        client.post("/live/cycle/findings/1/acknowledged").raise_for_status()


def score(mm2nn):
    for result, data in DATA_OF.items():
        answer(f"scores/{result}.csv", mm2nn("score", f"out/{result}", data))
        for version in sorted(Path("out", result).glob("versions/[0-9]*")):
            answer(f"versions/{result}/{version.name}.csv", mm2nn("score", version, data))
    answer("data.json", DATA_OF)
    code = "import mm2nn; print(mm2nn.diagnose('out/defect', 'defect=splay', 'melt>270').table.to_csv(index=False))"
    answer("diagnosis.csv", mm2nn.python(code))
    mm2nn("export", "out/linear", "--to", "python")


def pack(archive):
    """Files of one name lie together, where they compress best."""
    files = [path for path in Path().rglob("*") if path.is_file() and not path.match("kb/graph/LOG*")]
    with tarfile.open(archive, "w:xz", preset=9) as tar:
        for path in sorted(files, key=lambda path: (path.name, path)):
            if bytes(Path.cwd()) in path.read_bytes():
                raise SystemExit(f"{path} holds a path of this computer")
            entry = tarfile.TarInfo(path.as_posix())
            entry.size = path.stat().st_size
            with path.open("rb") as file:
                tar.addfile(entry, file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", type=Path, help="the mm2nn of the release")
    parser.add_argument("archive", type=Path)
    options = parser.parse_args()
    release, archive = Release(options.command.absolute()), options.archive.absolute()
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        simulate.write(Path())
        for step in (build, feed_back, remember, watch, score):
            step(release)
        pack(archive)
