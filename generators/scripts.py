"""A page's one script, and the hash by which its Content-Security-Policy lets that script alone run."""

from base64 import b64encode
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.resources import files

from markupsafe import Markup

PROFILER = ("evaluator.js", "plots.js", "profiler.js")


@dataclass(frozen=True)
class Script:
    text: Markup
    digest: str


@cache
def script(*names: str) -> Script:
    folder = files("mm2nn.generators") / "templates"
    text = "\n".join(['"use strict";', *((folder / name).read_text(encoding="utf-8") for name in names)])
    return Script(Markup(text), f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}")


def embedded(document: bytes) -> Markup:
    """JSON that can't end the element that holds it."""
    return Markup(document.decode().replace("<", r"\u003c"))
