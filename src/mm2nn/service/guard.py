"""Decides who may ask what, before any router sees the request."""

import re
import socket
from base64 import b64decode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hmac import compare_digest
from ipaddress import ip_address

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mm2nn.common.errors import InputError
from mm2nn.service.messages import body_limit, error_reply, too_large_error

TOKEN_VARIABLE = "MM2NN_TOKEN"
CHANGING = ("PUT", "PATCH", "DELETE")
PLANT_DATA = re.compile(r"/feedback/[^/]+/store$")
HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?")


@dataclass(frozen=True)
class AccessPolicy:
    """The hosts, origins, token and body sizes that a request must keep to."""

    token: bytes
    public: bool  # other machines can reach it, so every request needs the token
    hosts: frozenset[str]

    @classmethod
    def of(cls, host: str, token: str | None, allowed_hosts: Iterable[str]) -> "AccessPolicy":
        token, names, public = (token or "").strip(), {"localhost", "127.0.0.1", "::1", host}, not _is_loopback(host)
        if public and not token:
            raise InputError(f'listening on "{host}" lets other machines in; set {TOKEN_VARIABLE} to a long secret')
        if public:
            names.add(socket.gethostname())
        return cls(token.encode(), public, frozenset(name.lower() for name in (*names, *allowed_hosts)))

    def check(self, scope: Scope) -> None:
        headers = dict(scope["headers"])
        self._check_site(headers, (scope.get("server") or [""])[0])
        if self.public or scope["method"] in CHANGING or PLANT_DATA.search(scope["path"]):
            self._check_token(headers.get(b"authorization", b""))
        length, limit = headers.get(b"content-length", b""), body_limit(scope)
        if length.isdigit() and int(length) > limit:
            raise too_large_error(limit)

    def _check_site(self, headers: Mapping[bytes, bytes], own_address: str) -> None:
        """Keeps out pages of other sites, also those whose name was made to point here."""
        host = headers.get(b"host", b"").lower()
        match = HOST.fullmatch(host.decode("latin-1"))
        name = match and (match[1] or match[2])
        if not name or not (name in self.hosts or name == own_address):
            raise HTTPException(403, "the Host header is not a name of this service; add it with --allow-host")
        if b"origin" in headers and headers[b"origin"].lower() not in (b"http://" + host, b"https://" + host):
            raise HTTPException(403, "requests from the pages of other sites are refused")

    def _check_token(self, authorization: bytes) -> None:
        if not self.token:
            raise HTTPException(
                403, f"feedback, uploading and deleting are off; start the service with {TOKEN_VARIABLE} set"
            )
        if not compare_digest(_read_token(authorization), self.token):
            challenge = {"WWW-Authenticate": 'Basic realm="mm2nn"' if self.public else "Bearer"}
            raise HTTPException(401, 'this needs the token, as "Authorization: Bearer TOKEN"', challenge)


@dataclass
class Guard:
    """ASGI middleware that enforces the policy."""

    app: ASGIApp
    policy: AccessPolicy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        try:
            self.policy.check(scope)
        except HTTPException as refusal:
            return await error_reply(scope, refusal)(scope, receive, send)
        size = 0

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > body_limit(scope):
                raise too_large_error(body_limit(scope))
            return message

        return await self.app(scope, limited, send)


def _read_token(authorization: bytes) -> bytes:
    """A bearer token, or the password that a browser asked its user for."""
    scheme, _, value = authorization.partition(b" ")
    if scheme.lower() == b"basic":
        try:
            return b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.strip() if scheme.lower() == b"bearer" else b""


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
