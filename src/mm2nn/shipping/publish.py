"""`publish`: puts a package's shell on an AAS server, through the repository API of the IDTA's Part 2, version 3."""

import json
import os
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias
from zipfile import BadZipFile, ZipFile

import urllib3

from mm2nn.common.errors import InputError
from mm2nn.shipping.aas import CONTACT, ENVIRONMENT
from mm2nn.shipping.package import SHELL

TOKEN_VARIABLE = "MM2NN_AAS_TOKEN"
TIMEOUT = urllib3.Timeout(connect=10, read=60)
LONGEST_REASON = 300
GIVE_THE_ADDRESS = "give the address that stands before /shells, such as http://HOST:PORT/api/v3.0"

Json: TypeAlias = dict[str, Any]


def publish(package: Path | str, url: str) -> str:
    """Publishes the shell with its submodels and their files, or updates them. Returns the shell's address."""
    shell, submodels, files = _read_shell(Path(package))
    server = Repository(url)
    for submodel in submodels:  # first, so that the shell never points at nothing
        if earlier := server.find("submodels", submodel["id"]):
            _keep_contact(earlier, submodel)
        # A server takes a file only for an element that has none.
        attached = {path: (one.pop("value"), one["contentType"]) for path, one in _files(submodel["submodelElements"])}
        server.store("submodels", submodel, is_new=not earlier)
        for path, (name, content_type) in attached.items():
            server.attach(submodel["id"], path, name, files[name], content_type)
    if earlier := server.find("shells", shell["id"]):  # with the submodels that the plant has added
        shell["submodels"] += [link for link in earlier.get("submodels", ()) if link not in shell["submodels"]]
    server.store("shells", shell, is_new=not earlier)
    return f"{server.url}/{_path('shells', shell['id'])}"


class Repository:
    """A server of shells and submodels. It follows no redirect, so the token and the model go to no other."""

    def __init__(self, url: str) -> None:
        self.url, token = url.rstrip("/").removesuffix("/shells"), os.environ.get(TOKEN_VARIABLE, "").strip()
        if "@" in url:
            raise InputError(f"the address can't hold a login; put the server's token into {TOKEN_VARIABLE}")
        if not url.lower().startswith(("http://", "https://")):
            raise InputError(f'"{url}" does not start with http:// or https://; {GIVE_THE_ADDRESS}')
        if not (token.isascii() and token.isprintable()):
            raise InputError(f"{TOKEN_VARIABLE} must be one line of ASCII")
        headers = {"Accept": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._pool = urllib3.PoolManager(headers=headers, timeout=TIMEOUT, retries=False)

    def find(self, kind: str, id: str) -> Json | None:
        if (reply := self._ask("GET", _path(kind, id), f"a request for {id}", tolerated=404)).status == 404:
            return None
        with suppress(ValueError, LookupError, TypeError):
            if (found := reply.json())["id"] == id:
                return dict(found)
        raise InputError(f"{self.url} does not answer as an AAS server does; {GIVE_THE_ADDRESS}")

    def store(self, kind: str, content: Json, *, is_new: bool) -> None:
        method, path = ("POST", kind) if is_new else ("PUT", _path(kind, content["id"]))
        self._ask(method, path, f"the {kind.removesuffix('s')} {content['idShort']}", json=content)

    def attach(self, submodel: str, element: str, name: str, content: bytes, content_type: str) -> None:
        """The API asks for a bare file name, but BaSyx's Python server refuses all but a path."""
        path, bare = f"{_path('submodels', submodel)}/submodel-elements/{element}/attachment", PurePosixPath(name).name
        file, what = (bare, content, content_type), f"the file {bare}, of {len(content):,} bytes"
        if self._ask("PUT", path, what, tolerated=400, fields={"fileName": bare, "file": file}).status == 400:
            self._ask("PUT", path, what, fields={"fileName": name, "file": file})

    def _ask(self, method: str, path: str, what: str, tolerated: int = 0, **body: Any) -> urllib3.BaseHTTPResponse:
        try:
            reply = self._pool.request(method, f"{self.url}/{path}", redirect=False, **body)
        except urllib3.exceptions.HTTPError as error:
            raise InputError(f"can't reach {self.url}: {error.__cause__ or error}") from None
        if reply.status < 300 or reply.status == tolerated:
            return reply
        raise InputError(f"{self.url} answers {reply.status} to {what}: {_reason(reply, path)}")


def _reason(reply: urllib3.BaseHTTPResponse, path: str) -> str:
    if reply.status in (401, 403):
        return f"put a token that may write into {TOKEN_VARIABLE}"
    if reply.status in (404, 405):
        return GIVE_THE_ADDRESS
    if place := reply.get_redirect_location():
        if "://" in place and (base := place.removesuffix(f"/{path}")) != place:
            return f"it has moved; if you trust the new address, publish to {base[:LONGEST_REASON]!r}"
        return f"it points to {place[:LONGEST_REASON]!r}; {GIVE_THE_ADDRESS}"
    if reply.status == 413:
        return "raise the server's limit on the size of a request, and publish again"
    said = reply.reason
    with suppress(ValueError, LookupError, TypeError):
        said = reply.json()["messages"][0]["text"]
    return f"{str(said)[:LONGEST_REASON]!r}; once that is mended, publish again"


def _read_shell(package: Path) -> tuple[Json, list[Json], dict[str, bytes]]:
    """The shell, its submodels, and the files that they name."""
    try:
        with ZipFile(package / SHELL) as archive:
            environment = json.loads(archive.read(ENVIRONMENT))
            (shell,), submodels = environment["assetAdministrationShells"], environment["submodels"]
            names = {file["value"] for submodel in submodels for _, file in _files(submodel["submodelElements"])}
            return shell, submodels, {name: archive.read(name.lstrip("/")) for name in names}
    except (FileNotFoundError, NotADirectoryError, BadZipFile, ValueError, LookupError, TypeError):
        raise InputError(f"{package} is no package with a whole {SHELL}; make one with `mm2nn package`") from None


def _files(elements: list[Json], parent: str = "") -> Iterator[tuple[str, Json]]:
    """Each element that is a file, after its path."""
    for element in elements:
        if element["modelType"] == "File":
            yield parent + element["idShort"], element
        elif element["modelType"] == "SubmodelElementCollection":
            yield from _files(element.get("value", []), f"{parent}{element['idShort']}.")


def _keep_contact(earlier: Json, submodel: Json) -> None:
    """We leave it empty, for the plant to fill in."""
    if filled := [one for one in earlier.get("submodelElements", ()) if one.get("idShort") == CONTACT]:
        elements = submodel["submodelElements"]
        elements[:] = [filled[0] if one["idShort"] == CONTACT else one for one in elements]


def _path(kind: str, id: str) -> str:
    return f"{kind}/{urlsafe_b64encode(id.encode()).decode().rstrip('=')}"
