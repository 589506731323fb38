"""The encryption and the login for an OPC UA server. No message repeats a setting, which may hold a key's password."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from asyncua import ua
from asyncua.client.client import Client
from asyncua.crypto import security_policies, uacrypto
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey, RSAPublicKey

from mm2nn.common.errors import InputError
from mm2nn.common.text import listed, printable

SETTING = "MM2NN_OPCUA_SECURITY"
POLICIES = ("Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss", "Basic256", "Basic128Rsa15")
MODES = ("SignAndEncrypt", "Sign")
UNSECURED = "None,None"
PEM = b"-----BEGIN"


@dataclass(frozen=True)
class Security:
    """What MM2NN_OPCUA_SECURITY says, with its files read."""

    policy: str
    mode: str
    certificate: x509.Certificate
    key: RSAPrivateKey
    server: x509.Certificate

    @classmethod
    def of_environment(cls) -> Self | None:
        if not (text := os.environ.get(SETTING, "").strip()):
            return None
        if len(parts := [part.strip() for part in text.split(",")]) != 5:
            raise InputError(f"{SETTING} has five parts, as in {POLICIES[0]},{MODES[0]},own.der,own.pem,server.der")
        policy, mode = _one_of(POLICIES, parts[0], "policy"), _one_of(MODES, parts[1], "mode")
        own, server = (
            _read("certificate", parts[2], _certificate),
            _read("server's certificate", parts[4], _certificate),
        )
        path, _, password = parts[3].partition("::")
        key = _read("key", path, lambda content: _key(content, password.encode() or None))
        if not (isinstance(key, RSAPrivateKey) and isinstance(server.public_key(), RSAPublicKey)):
            raise InputError(f"the key and the certificates in {SETTING} must be of the kind RSA")
        if key.public_key() != own.public_key():
            raise InputError(f"the key in {SETTING} is not that of the certificate before it")
        return cls(policy, mode, own, key, server)

    @property
    def application_uri(self) -> str:
        """A server holds the client to the one in its certificate."""
        names = (one.value for one in self.certificate.extensions if isinstance(one.value, x509.SubjectAlternativeName))
        if not (found := [uri for one in names for uri in one.get_values_for_type(x509.UniformResourceIdentifier)]):
            raise InputError(
                f"the certificate in {SETTING} needs a URI in its subjectAltName, as in URI:urn:plant:mm2nn"
            )
        return found[0]


async def secure(client: Client, security: Security | None) -> None:
    """Before it connects."""
    if user := os.environ.get("MM2NN_OPCUA_USER"):
        client.set_user(user)
        client.set_password(os.environ.get("MM2NN_OPCUA_PASSWORD", ""))
    if security:
        client.application_uri, der = security.application_uri, serialization.Encoding.DER
        await client.set_security(
            getattr(security_policies, f"SecurityPolicy{security.policy}"),
            security.certificate.public_bytes(der),
            security.key.private_bytes(der, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
            server_certificate=security.server.public_bytes(der),
            mode=ua.MessageSecurityMode[security.mode],
        )


def misfit(security: Security | None, endpoints: Sequence[ua.EndpointDescription]) -> str:
    """Why none of a server's endpoints takes these settings, if none does."""
    offers = {_offer(one): one for one in endpoints}
    wanted = f"{security.policy},{security.mode}" if security else UNSECURED
    if offers and wanted not in offers:
        choices = (
            listed([printable(one) for one in offers if one != UNSECURED], "or") if {*offers} - {UNSECURED} else ""
        )
        if not choices:
            return f"it offers no encryption; unset {SETTING}, or switch it on at the server"
        return f"it takes {choices}; set {SETTING} to one of these, followed by ,own.der,own.pem,server.der"
    if not offers:
        return ""
    shown = offers[wanted].ServerCertificate  # which may be the first of a chain
    if security and shown and not shown.startswith(uacrypto.der_from_x509(security.server)):  # type: ignore[no-untyped-call]
        return f"its certificate is not the one at the end of {SETTING}"
    logins = {one.TokenType for one in offers[wanted].UserIdentityTokens or ()}
    if logins and ua.UserTokenType.Anonymous not in logins and not os.environ.get("MM2NN_OPCUA_USER"):
        return "it needs a login; set MM2NN_OPCUA_USER and MM2NN_OPCUA_PASSWORD"
    return ""


def _offer(endpoint: ua.EndpointDescription) -> str:
    policy = str(endpoint.SecurityPolicyUri).rpartition("#")[2]
    return f"{policy},{endpoint.SecurityMode.name}".replace("_", "")


def _one_of(choices: Sequence[str], text: str, what: str) -> str:
    """The standard writes Aes128_Sha256_RsaOaep."""
    for choice in choices:
        if choice.lower() == text.lower().replace("_", ""):
            return choice
    raise InputError(f"the {what} in {SETTING} is {listed(choices, 'or')}")


def _read(what: str, path: str, parse: Callable[[bytes], Any]) -> Any:
    try:
        return parse(Path(path).read_bytes())
    except OSError as error:
        cause = error.strerror
    except (ValueError, TypeError, UnsupportedAlgorithm):
        cause = "it is none, in PEM or DER" + ", or its password is wrong; that follows as in own.pem::password" * (
            what == "key"
        )
    raise InputError(f"can't read the {what} in {SETTING}: {cause}")


def _certificate(content: bytes) -> Any:
    return x509.load_pem_x509_certificate(content) if PEM in content else x509.load_der_x509_certificate(content)


def _key(content: bytes, password: bytes | None) -> Any:
    load = serialization.load_pem_private_key if PEM in content else serialization.load_der_private_key
    return load(content, password)
