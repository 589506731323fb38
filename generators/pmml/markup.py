"""XML as text, which is several times quicker to build than a tree when a forest has 100,000 nodes."""

import re
from collections.abc import Iterable
from xml.sax.saxutils import escape

from mm2nn.common.errors import InputError
from mm2nn.formats.pmml.dialect import NAMESPACE

_ENTITIES = {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
_PLAIN = re.compile(r"[\w .,()+-]{0,500}", re.ASCII)
BREAKS_CDATA = re.compile(r"(\r|(?<=\]\])>)")
_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def escaped(value: str | float) -> str:
    if not isinstance(value, str):
        return repr(float(value)) if isinstance(value, float) else str(value)
    if _ILLEGAL.search(value):
        raise InputError(f"{value!r} holds a control character, which a PMML file cannot; remove it from the data")
    return escape(value, _ENTITIES)


def element(tag: str, /, *children: str, **attributes: str | float | None) -> str:
    """Children are markup already; empty ones, and attributes that are None, are left out."""
    content = "\n".join(filter(None, children))
    return f"{_opening(tag, attributes)}>\n{content}\n</{tag}>" if content else f"{_opening(tag, attributes)}/>"


def leaf(tag: str, text: str | float, /, **attributes: str | float | None) -> str:
    """pypmml keeps only the last of the pieces in which its parser reads a text; CDATA comes in one piece."""
    content = escaped(text)
    if isinstance(text, str) and not _PLAIN.fullmatch(text) and not BREAKS_CDATA.search(text):
        content = f"<![CDATA[{text}]]>"
    return f"{_opening(tag, attributes)}>{content}</{tag}>"


def document(*children: str) -> bytes:
    """A whole PMML 4.4 file."""
    root = element("PMML", *children, xmlns=NAMESPACE, version="4.4")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{root}\n'.encode()


def array(numbers: list[float]) -> str:
    """PMML's `Array` of reals."""
    return leaf("Array", " ".join(map(repr, numbers)), type="real", n=len(numbers))


def mining_schema(inputs: Iterable[str], targets: Iterable[str]) -> str:
    return element(
        "MiningSchema",
        *(element("MiningField", name=name) for name in inputs),
        *(element("MiningField", name=name, usageType="target") for name in targets),
    )


def segmentation(method: str, models: Iterable[str]) -> str:
    segments = (element("Segment", "<True/>", model, id=number) for number, model in enumerate(models, 1))
    return element("Segmentation", *segments, multipleModelMethod=method)


def _opening(tag: str, attributes: dict[str, str | float | None]) -> str:
    return f"<{tag}" + "".join(f' {key}="{escaped(value)}"' for key, value in attributes.items() if value is not None)
