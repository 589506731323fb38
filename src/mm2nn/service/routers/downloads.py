"""The files that may leave each result."""

from mimetypes import guess_type

from fastapi import APIRouter, Response

from mm2nn.results.folder import REPORT
from mm2nn.service.browser import read_file, require_stamp
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.model_health import current_summary, regrade_report
from mm2nn.service.results import find_result

# Anyone may have put a result into the folder, so its scripts don't get the service's origin.
HEADERS = {"Content-Security-Policy": "sandbox allow-scripts allow-downloads", "Cache-Control": "no-cache"}


def router(catalogue: Catalogue) -> APIRouter:
    """The routes that hand out a result's files."""
    routes = APIRouter(include_in_schema=False)

    @routes.get("/models/{name}/{file}")
    @routes.get("/results/{name}/{file}")
    def result_file(name: str, file: str, stamp: str | None = None) -> Response:
        result = find_result(catalogue.folder, name)
        require_stamp(name, stamp, result.stamp)
        content = read_file(catalogue.folder, result.folder, result.summary, file)
        if file == REPORT:
            content = regrade_report(content, result.summary, current_summary(catalogue, name, result.summary))
        return Response(content, headers=HEADERS, media_type=guess_type(file)[0] or "application/octet-stream")

    return routes
