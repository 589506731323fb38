"""BaSyx's own AAS server on a free port of loopback, which wants the token "secret". It prints the port.

Under /moved it redirects, and under /small it takes no file.
"""

from basyx.aas.adapter.aasx import DictSupplementaryFileContainer
from basyx.aas.adapter.http import WSGIApp
from basyx.aas.model import DictObjectStore
from werkzeug.exceptions import RequestEntityTooLarge, Unauthorized
from werkzeug.serving import make_server
from werkzeug.utils import redirect

repository = WSGIApp(DictObjectStore(), DictSupplementaryFileContainer())


def guarded(environment, respond):
    path = environment["PATH_INFO"]
    if path.startswith("/moved"):
        return redirect(f"http://{environment['HTTP_HOST']}{path.removeprefix('/moved')}", 307)(environment, respond)
    if path.startswith("/small") and path.endswith("/attachment"):
        return RequestEntityTooLarge()(environment, respond)
    environment["PATH_INFO"] = path.removeprefix("/small")
    is_known = environment.get("HTTP_AUTHORIZATION") == "Bearer secret"
    return (repository if is_known else Unauthorized())(environment, respond)


server = make_server("127.0.0.1", 0, guarded)
print(server.port, flush=True)
server.serve_forever()
