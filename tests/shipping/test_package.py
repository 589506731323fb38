import ast
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from base64 import urlsafe_b64encode
from fnmatch import fnmatchcase
from importlib.metadata import distribution, packages_distributions
from pathlib import Path
from zipfile import ZipFile

import httpx
import pytest
import yaml
from aas_test_engines.file import check_aasx_file
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import mm2nn
from mm2nn import InputError
from mm2nn.feedback import store
from mm2nn.knowledge.base import KnowledgeBase
from mm2nn.live import journal
from mm2nn.shipping import package as writing
from plants import built, uniform
from support import ROOT, full_disk, run

pytestmark = pytest.mark.slow
WINDOWS = {"sys_platform": "win32"}


@pytest.fixture(scope="module", autouse=True)
def own_base(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MM2NN_KB", str(tmp_path_factory.mktemp("base")))
        yield


@pytest.fixture(scope="module")
def table():
    table, noise = uniform(60, "ab")
    return table.assign(y=3 * table.a - table.b + noise / 20)


@pytest.fixture(scope="module")
def result(tmp_path_factory, table):
    return built(tmp_path_factory.mktemp("plant"), table).folder


@pytest.fixture(scope="module")
def packed(result, own_base):
    return mm2nn.package(result).folder


@pytest.fixture(scope="module")
def packed_classifier(tmp_path_factory, own_base, sample):
    copy = shutil.copytree(sample("spindle") / "out/health", tmp_path_factory.mktemp("spindle") / "health")
    return mm2nn.package(copy).folder


def environment(package):
    with ZipFile(package / "shell.aasx") as archive:
        return json.loads(archive.read("aasx/data.json"))


def requirements(package):
    return list(map(Requirement, (package / "requirements.txt").read_text().splitlines()))


def alone(package, libraries):
    """A command and its variables, for a Python that sees the context and what its requirements bring, and no more."""
    libraries.mkdir()
    waiting, seen = requirements(package), set()
    while waiting:
        if (wanted := waiting.pop()).name not in seen and (not wanted.marker or wanted.marker.evaluate({"extra": ""})):
            seen.add(wanted.name)
            found = distribution(wanted.name)
            waiting += map(Requirement, found.requires or ())
            for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                if not (libraries / top).exists():
                    (libraries / top).symlink_to(found.locate_file(top))
    path = f"{package / 'app'}{os.pathsep}{libraries}"
    return [sys.executable, "-S", "-B", "-m", "mm2nn"], {**os.environ, "PYTHONPATH": path}


@pytest.mark.parametrize("which", ["packed", "packed_classifier"])
def test_the_shell_passes_the_test_engines_and_its_ids_resolve(which, request):
    package = request.getfixturevalue(which)
    with (package / "shell.aasx").open("rb") as file:
        verdict = check_aasx_file(file)
    assert verdict.ok(), "\n".join(verdict.to_lines())

    found = environment(package)
    assert {one["idShort"]: one["semanticId"]["keys"][0]["value"] for one in found["submodels"]} == {
        name: f"https://admin-shell.io/idta/SubmodelTemplate/{name}/1/0"
        for name in ("AIModelNameplate", "AIDataset", "AIDeployment")
    }
    iris = set(re.findall(r"urn:mm2nn:(?:ontology|model)[^\"]+", json.dumps(found)))
    assert found["assetAdministrationShells"][0]["assetInformation"]["globalAssetId"] in iris and len(iris) > 5
    assert [iri for iri in iris if not KnowledgeBase().describe(iri)] == []


def test_the_shell_tells_the_results_own_figures(packed, result):
    def value(elements, *path):
        found = next(one for one in elements if one["idShort"] == path[0])
        inner = found.get("submodelElements") or found["value"]
        return value(inner, *path[1:]) if path[1:] else inner

    submodels, summary = environment(packed)["submodels"], json.loads((result / "summary.json").read_bytes())
    assert float(value(submodels, "AIModelNameplate", "TrainingResults", "rmse")) == summary["validation"]["rmse"]
    assert value(submodels, "AIDataset", "SizeInformation", "CompleteSize") == "60"
    assert {one["value"] for one in value(submodels, "AIDeployment", "Input")} == {"a", "b"}
    with ZipFile(packed / "shell.aasx") as archive:
        document = archive.read(value(submodels, "AIDeployment", "Storage", "DeployedModel").lstrip("/"))
    assert document == (packed / "models/y/model.pmml").read_bytes()


def test_no_training_row_travels(packed, result, table):
    def rows_in(path):
        text = path.read_text(encoding="utf-8")
        return sum(f"{a:.12f}"[:9] in text and f"{b:.12f}"[:9] in text for a, b in zip(table.a, table.b, strict=True))

    shipped = list((packed / "models/y").iterdir())
    assert {path.name for path in shipped} == {"model.pmml", "report.html", "summary.json"}
    assert rows_in(result / "data.csv") > 4
    assert sum(map(rows_in, shipped)) == 0
    layers = {path.name for path in (packed / "app/mm2nn").iterdir()}
    assert not layers & {"building", "knowledge", "language", "learning", "pipeline"}


def test_the_context_alone_serves_and_scores(packed, result, tmp_path):
    command, variables = alone(packed, tmp_path / "libraries")
    shutil.copytree(packed / "models", tmp_path / "storage")
    row = {"a": 0.25, "b": -0.5}
    arguments = [*command, "serve", "storage", "--port", "0"]
    with subprocess.Popen(arguments, cwd=tmp_path, env=variables, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = []
            while (line := server.stderr.readline()) and "Serving" not in line:
                said.append(line)
            assert line, "".join(said)
            with httpx.Client(base_url=line.split()[-1], trust_env=False, timeout=60) as client:
                reply = client.post("/openscoring/model/y", json={"arguments": row}).json()
                pages = ["/", "/models/y/", "/live/y/", "/results/y/report.html", "/metrics", "/docs"]
                statuses = {page: client.get(page).status_code for page in pages}
        finally:
            server.kill()
    assert reply["results"]["predicted_y"] == mm2nn.load(result).predict_row(row)["predicted_y"]
    assert statuses == dict.fromkeys(pages, 200)


def test_the_context_alone_watches_as_the_whole_result_does(packed_classifier, tmp_path):
    command, variables = alone(packed_classifier, tmp_path / "libraries")
    recording = min((ROOT / "samples/spindle/new").rglob("*.csv"))
    arguments = [*command, "monitor", packed_classifier / "models/health", recording]
    watched = subprocess.run(arguments, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=120)
    assert watched.returncode == 0, watched.stderr
    expected = [one["message"] for one in mm2nn.monitor(packed_classifier.with_name("health"), str(recording))]
    assert expected and [json.loads(line)["message"] for line in watched.stdout.splitlines()] == expected


def test_the_containers_are_closed_by_default(result, tmp_path):
    odd = shutil.copytree(result, tmp_path / "cost in $ & µ")
    package = mm2nn.package(odd).folder
    services = yaml.safe_load((package / "compose.yaml").read_bytes())["services"]
    assert set(services) == {"service", "dashboard", "storage"}
    (port,) = [port for service in services.values() for port in service.get("ports", ())]
    assert port.startswith("${MM2NN_ADDRESS:-127.0.0.1}:")
    assert services["service"]["environment"]["MM2NN_TOKEN"].startswith("${MM2NN_TOKEN:?")
    assert services["dashboard"]["command"][1] == "/storage/cost in $$ & µ"
    assert services["dashboard"]["command"][3:] == ["--publish=${MM2NN_PUBLISH:-}"]
    assert "MM2NN_REBIRTH" in services["dashboard"]["environment"]
    assert "\nUSER 10001:10001\n" in (package / "Dockerfile").read_text()

    let_in = [line[1:] for line in (package / ".dockerignore").read_text().splitlines() if line.startswith("!")]
    beside = [
        model := Path("models", odd.name),
        journal.journal_home(model),
        store.path_of(model),
        Path("models"),
        Path(".env"),
    ]
    assert [path for path in beside if any(fnmatchcase(path.as_posix(), pattern) for pattern in let_in)] == [model]


def test_the_requirements_name_all_that_the_context_imports_and_install_on_windows(packed):
    imported = {
        name.partition(".")[0]
        for path in (packed / "app").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in ([one.name for one in node.names] if isinstance(node, ast.Import) else [node.module])
    }
    of_training, of_some_results = (
        {"distributed", "joblib", "threadpoolctl"},
        {"dtaidistance", "statsmodels", "tsfresh"},
    )
    imported -= {*sys.stdlib_module_names, *of_training, *of_some_results, "mm2nn", "markupsafe", "sqlalchemy"}
    on_windows = {one.name for one in requirements(packed) if not one.marker or one.marker.evaluate(WINDOWS)}
    homes = packages_distributions()
    assert {name for name in imported if not on_windows & set(map(canonicalize_name, homes[name]))} == set()
    assert "uvloop" not in on_windows


@pytest.fixture
def aas_server(monkeypatch):
    if not (sdk := Path(sys.prefix, "aas-server")).is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("`make extras` installs the AAS server")
    monkeypatch.setenv("MM2NN_AAS_TOKEN", "secret")
    command, variables = [sys.executable, "-P", Path(__file__).with_name("aas_server.py")], {"PYTHONPATH": str(sdk)}
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE) as server:
        try:
            url = f"http://127.0.0.1:{int(server.stdout.readline())}/api/v3.0"
            with httpx.Client(base_url=url, headers={"Authorization": "Bearer secret"}, trust_env=False) as client:
                yield url, client
        finally:
            server.kill()


def test_publishing_again_updates_the_shell_and_keeps_what_the_plant_added(packed, aas_server, monkeypatch):
    (url, client), ours = aas_server, environment(packed)
    address = mm2nn.publish(packed, url)
    assert client.get(address).json()["id"] == ours["assetAdministrationShells"][0]["id"]
    assert client.get("submodels").json()["result"] == ours["submodels"]

    id = next(one["id"] for one in ours["submodels"] if one["idShort"] == "AIDeployment")
    elements = f"submodels/{urlsafe_b64encode(id.encode()).decode()}/submodel-elements"
    link = {"type": "ModelReference", "keys": [{"type": "Submodel", "value": "urn:plant:contact"}]}
    client.post(f"{address}/submodel-refs", json=link).raise_for_status()
    for name, value in {"Version": "old", "ContactInformation": link}.items():
        element = client.get(f"{elements}/{name}").json()
        client.put(f"{elements}/{name}", json=element | {"value": value}).raise_for_status()

    assert run("publish", packed, f"{url}/shells/").stdout.strip() == address
    (shell,) = client.get("shells").json()["result"]
    assert (len(shell["submodels"]), link in shell["submodels"]) == (4, True)
    assert len(client.get("submodels").json()["result"]) == 3
    assert [client.get(f"{elements}/{name}").json()["value"] for name in ("Version", "ContactInformation")] == [
        "1",
        link,
    ]
    document = client.get(f"{elements}/Storage.DeployedModel/attachment").content
    assert document == (packed / "models/y/model.pmml").read_bytes()

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for folder, wrong, cause in [
            (packed / "app", url, "is no package"),
            (packed, url.removesuffix("/api/v3.0"), "404.*before /shells"),
            (packed, url.replace("/api", "/moved/api"), f"307.*publish to '{url}'$"),
            (packed, url.replace("/api", "/small/api"), "413 to the file (model.pmml|requirements.txt)"),
            (packed, url.removeprefix("http://"), "does not start with"),
            (packed, url.replace("//", "//me:hunter2@"), "^(?!.*hunter2).*MM2NN_AAS_TOKEN"),
            (packed, f"http://127.0.0.1:{closed.getsockname()[1]}", "can't reach.*refused"),
        ]:
            with pytest.raises(InputError, match=cause):
                mm2nn.publish(folder, wrong)
    monkeypatch.delenv("MM2NN_AAS_TOKEN")
    with pytest.raises(InputError, match=r"401.*MM2NN_AAS_TOKEN"):
        mm2nn.publish(packed, url)


def test_packing_again_keeps_the_users_files_and_refuses_to_undo_an_edit(result, tmp_path):
    renamed = shutil.copytree(result, tmp_path / "other")
    package = mm2nn.package(renamed, tmp_path / "edge").folder
    (package / ".env").write_text("MM2NN_PORT=9000")
    with store.open_store(package / "models" / "other") as kept:
        kept.sign("v", None)
        kept.put(store.FeedbackRow("part", {}, "v", 1.0, 2.0, None, None, 0, 0))
    mm2nn.package(result, package)
    with store.open_store(package / "models" / "y") as kept:
        assert [one.id for one in kept.since(0)] == ["part"]
    assert (package / ".env").read_text() == "MM2NN_PORT=9000"
    assert [path.name for path in (package / "models").glob("[!.]*")] == ["y"]

    (package / "Dockerfile").write_text("mine")
    with pytest.raises(InputError, match="Dockerfile holds changes of yours"):
        mm2nn.package(result, package)
    assert (package / "Dockerfile").read_text() == "mine"


def test_a_full_disk_leaves_the_earlier_package_whole(result, tmp_path):
    def held():
        return {path: path.read_bytes() for path in output.rglob("*") if path.is_file()}

    output = mm2nn.package(result, tmp_path / "edge").folder
    (output / ".env").write_text("MM2NN_PORT=1")
    before = held()
    with pytest.raises(OSError, match=f"File too large: '{output}'"), full_disk(3000):
        writing.write(output, {"large": bytes(4000)})
    assert held() == before
    assert not (tmp_path / ".edge.writing").exists()


def test_bad_requests_are_named(result, tmp_path):
    (tmp_path / "manifest.json").write_text('{"files": {}}')
    refused = run("package", result, "-o", tmp_path)
    assert refused.returncode == 1 and "is not a package of mm2nn" in refused.stderr
    assert list(map(Path.read_text, tmp_path.iterdir())) == ['{"files": {}}']

    with pytest.raises(InputError, match="is no result folder"):
        mm2nn.package(tmp_path)
    with pytest.raises(InputError, match="lies in the result folder"):
        mm2nn.package(result, result / "edge")
    edited = shutil.copytree(result, tmp_path / "edited")
    (edited / "model.pmml").write_bytes((result / "model.pmml").read_bytes() + b"\n")
    with pytest.raises(InputError, match="has changed since it was built"):
        mm2nn.package(edited)
