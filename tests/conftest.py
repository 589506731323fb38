import fcntl
import gc
import os
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings

from support import DATABASE_PASSWORD, DEMO, MM2NN, ROOT, charts, require, run

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=6)
settings.load_profile("seeded")
gc.set_threshold(50_000)
os.environ.pop("MLFLOW_TRACKING_URI", None)  # or the tests' builds would be logged there
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each program that a test starts would compile mm2nn anew
# The suite fills the cores by itself, and starting workers takes longer than most of its builds. See `with_workers`.
os.environ.update(LOKY_MAX_CPU_COUNT="1", OPENBLAS_NUM_THREADS="1", TF_NUM_INTRAOP_THREADS="1")
os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # the judges' runs are short
os.fsync = lambda _: None  # no test cuts the power, and each result would wait for the disk a dozen times
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:  # as under nohup; the programs that tests stop would inherit that
        signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    """Files with many slow tests come first, so that the processes end together."""
    slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(key=lambda item: -slow[item.path])


@pytest.fixture
def with_workers(monkeypatch):
    """Builds run on all cores, as they do for users."""
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")


@pytest.fixture(scope="module")
def blank_charts():
    """For a file whose tests make results and read no report. One that does has `@charts(printed=True)`."""
    with charts(printed=False):
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder with `data/` (public data sets) and `pmml/` (the schema and other tools' models)."""
    folder = Path(os.environ.get("MM2NN_SHARED", ROOT.parent / "shared"))
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent; set MM2NN_SHARED")
    return folder


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """Gives the folder in which a command ran, once for all processes of the suite. What it printed is there too."""
    home = tmp_path_factory.getbasetemp()
    home = home.parent if "PYTEST_XDIST_WORKER" in os.environ else home

    def built(name, command):
        with (home / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (home / name / "stdout").exists():
                shutil.copytree(ROOT / "samples", home / name / "samples", dirs_exist_ok=True)
                done = run(*command.split()[1:], cwd=home / name, program=MM2NN if command == DEMO else None)
                assert done.returncode == 0, done.stderr
                (home / name / "stderr").write_text(done.stderr)
                (home / name / "stdout").write_text(done.stdout)
        return home / name

    return built


@pytest.fixture(scope="session")
def sample(built_once):
    """Gives the folder in which the model of this sample was built."""
    return lambda name, model="model": built_once(f"{name}-{model}", DEMO.replace("milling/model", f"{name}/{model}"))


@pytest.fixture(scope="session")
def demo(sample):
    return sample("milling")


@pytest.fixture(scope="session")
def column(sample):
    """The result of the soft sensor in samples/column."""
    return sample("column") / "out/butane"


@pytest.fixture(scope="module")
def postgres():
    """A server of its own, on a socket in a temporary folder. It refuses to run as root."""
    require("pg_createcluster")
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(DATABASE_PASSWORD)
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            subprocess.run([programs / program, "-D", "db", *arguments], cwd=folder, user=user, check=True, timeout=60)

        call("initdb", "-U", "engineer", "--pwfile=password", "--auth=scram-sha-256", "--no-sync")
        call("pg_ctl", "-o", f"-k {folder} -c listen_addresses=", "-l", "log", "start")
        yield f"postgresql://engineer:{DATABASE_PASSWORD}@/postgres?host={folder}"
        call("pg_ctl", "-m", "immediate", "stop")
