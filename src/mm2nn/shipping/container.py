"""The build context of a container: the result cut down to what scoring reads, and the scoring layers as source."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from pathlib import Path

from mm2nn.feedback.signature import lineage_of
from mm2nn.reporting.rendering import render
from mm2nn.results.folder import REPORT, SUMMARY
from mm2nn.results.sharing import model_files, read_shared
from mm2nn.results.summary import Summary

SCORING_LAYERS = ("common", "ir", "data", "signals", "formats", "scoring", "feedback", "live", "service")
SOURCES = (
    *("__init__.py", "cli/options.py", "cli/progress.py", "cli/runner.py", "cli/scoring.py"),
    *(f"{layer}/**/*.py" for layer in SCORING_LAYERS),
    *(f"results/{name}.py" for name in ("__init__", "display", "folder", "summary", "sharing*")),
    *(f"results/{name}.py" for name in ("result", "store", "versions")),  # for the versions that `learn` held back
    *("reporting/__init__.py", "reporting/rendering.py", "reporting/trend.py"),
    *("reporting/templates/*", "service/templates/*"),
    *("analyses/*.py", *(f"analyses/*/{part}.py" for part in ("__init__", "summary", "runtime/*"))),
)
LIBRARIES = (
    *("asyncua", "cryptography", "fastapi", "fastapi-offline", "filelock", "h5py", "httptools", "jinja2", "nptdms"),
    *("lxml", "numpy", "orjson", "paho-mqtt", "pandas", "pint", "prometheus-client", "pyarrow", "pydantic"),
    *("protobuf", "python-calamine", "scipy", "starlette", "typer", "uvicorn", "uvloop"),
)
MARKERS = {"uvloop": '; sys_platform != "win32"'}
REQUIREMENTS = "requirements.txt"
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


def slim_result(folder: Path, summary: Summary) -> dict[str, bytes]:
    """The files of a result that scoring reads, with a summary cut down to match, and its verdict as the report."""
    files = {name: read_shared(folder, summary, name) for name in model_files(summary)}
    facts = summary.marked_fields("packaged")
    facts["lineage"] = lineage_of(summary)
    if until := summary.learning.feedback_until:
        facts["learning"] = {"feedback_until": until}
    files[REPORT] = render("page.html", summary=summary).encode()
    facts["files"] = {name: sha256(content).hexdigest() for name, content in files.items()}
    return {**files, SUMMARY: json.dumps(facts, indent=2, ensure_ascii=False).encode()}


def build_context(name: str, summary: Summary, model: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files of a Docker build context, by their paths. `model` has those of the slim result."""
    in_storage = json.dumps(f"/storage/{name}", ensure_ascii=False).replace("$", "$$")
    # Only the model: feedback and findings that a service left beside it would replace those in the volume.
    as_pattern = re.sub(r"[^\w-]", "?", name, flags=re.ASCII)
    texts = {
        "Dockerfile": render("package_dockerfile.txt", python=PYTHON),
        "compose.yaml": render("package_compose.txt", model=in_storage),
        ".dockerignore": f"*\n!app\n!models/{as_pattern}\n!{REQUIREMENTS}\n**/__pycache__",
        ".gitignore": ".env",
        REQUIREMENTS: "\n".join(map(_pin_version, sorted([*LIBRARIES, *summary.libraries]))),
        "app/mm2nn/__main__.py": render("package_main.txt"),
        "app/mm2nn/cli/__init__.py": '"""The commands that score."""',
        f"app/mm2nn-{version('mm2nn')}.dist-info/METADATA": (
            f"Metadata-Version: 2.1\nName: mm2nn\nVersion: {version('mm2nn')}"
        ),
    }
    return {
        **{path: f"{text}\n".encode() for path, text in texts.items()},
        **dict(_sources()),
        **{f"models/{name}/{file}": content for file, content in model.items()},
    }


def _sources() -> Iterator[tuple[str, bytes]]:
    home = Path(str(files("mm2nn")))
    for path in sorted(path for pattern in SOURCES for path in home.glob(pattern)):
        yield f"app/mm2nn/{path.relative_to(home).as_posix()}", path.read_bytes()


def _pin_version(library: str) -> str:
    """Without a local suffix such as +mkl, which no index has."""
    try:
        pin = f"=={version(library).partition('+')[0]}"
    except PackageNotFoundError:
        pin = ""
    return library + pin + MARKERS.get(library, "")
