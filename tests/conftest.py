import gc
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from support import DATABASE_PASSWORD, ROOT, require

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=10)
settings.load_profile("seeded")
gc.set_threshold(50_000)
os.environ.pop("MLFLOW_TRACKING_URI", None)  # or the tests' builds would be logged there
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each program that a test starts would compile mm2nn anew
# The suite fills the cores by itself, and starting workers takes longer than most of its builds. See `with_workers`.
os.environ.update(LOKY_MAX_CPU_COUNT="1", OPENBLAS_NUM_THREADS="1", TF_NUM_INTRAOP_THREADS="1")
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:  # as under nohup; the programs that tests stop would inherit that
        signal.signal(number, lambda *_: None)


@pytest.fixture
def with_workers(monkeypatch):
    """Builds run on all cores, as they do for users."""
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")


@pytest.fixture(scope="session")
def shared():
    """The folder with `data/` (public data sets) and `pmml/` (the schema and other tools' models)."""
    folder = Path(os.environ.get("MM2NN_SHARED", ROOT.parent / "shared"))
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent; set MM2NN_SHARED")
    return folder


@pytest.fixture(scope="session")
def column(tmp_path_factory):
    """The result of the soft sensor in samples/column."""
    import mm2nn

    return mm2nn.build(ROOT / "samples" / "column" / "model.mfg", tmp_path_factory.mktemp("column"))[0].folder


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
