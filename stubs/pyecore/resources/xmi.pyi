from collections.abc import Callable

from pyecore.ecore import EObject
from pyecore.resources import URI, Resource

class XMIResource(Resource):
    _build_path_from: Callable[[EObject], tuple[str, bool]]
    def __init__(self, uri: URI) -> None: ...
    def load(self) -> None: ...
    def save(self) -> None: ...
