"""BaSyx's own AAS server on a free port of loopback, which wants the token "secret". It prints the port."""

from basyx.aas.adapter.aasx import DictSupplementaryFileContainer
from basyx.aas.adapter.http import WSGIApp
from basyx.aas.model import DictObjectStore
from werkzeug.exceptions import Unauthorized
from werkzeug.serving import make_server

repository = WSGIApp(DictObjectStore(), DictSupplementaryFileContainer())


def guarded(environment, respond):
    is_known = environment.get("HTTP_AUTHORIZATION") == "Bearer secret"
    return (repository if is_known else Unauthorized())(environment, respond)


server = make_server("127.0.0.1", 0, guarded)
print(server.port, flush=True)
server.serve_forever()
