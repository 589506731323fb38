"""Parses a document safely, and reads its elements with faults that name the line."""

import math
from pathlib import Path
from typing import TypeAlias

from lxml import etree

from mm2nn.core.faults import Fault, InputError, Position
from mm2nn.scoring.pmml.dialect import EXTENDER, FREE_FORM, NAMESPACE, RULES

Element: TypeAlias = etree._Element

LARGEST_FILE = 200_000_000  # bytes; the parser itself refuses nesting deeper than 256
PREFIX = f"{{{NAMESPACE}}}"


def parse(path: Path) -> Element:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is larger than {LARGEST_FILE // 10**6} MB, the limit for a model")
        root = etree.fromstring(path.read_bytes(), parser, base_url=str(path))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    except etree.XMLSyntaxError as error:
        message = f"this is not a PMML document, or it is damaged: {error.msg}"
        raise InputError(Fault(message, Position(str(path), error.lineno or 1))) from error
    if root.getroottree().docinfo.doctype:
        raise fault(root, "a PMML document may not have a DOCTYPE or entities")
    if root.tag != f"{PREFIX}PMML":
        raise fault(root, f"this is not a PMML 4.4 document: it starts with <{root.tag!s}>")
    _check(root, "PMML")
    return root


def _check(element: Element, name: str) -> None:
    rule = RULES[name]
    for key, value in element.items():
        allowed = rule.attributes.get(key)
        if allowed is None or (allowed and value not in allowed):
            raise fault(element, f'{key}="{value}" on <{name}> is not supported')
    if not len(element):
        return
    seen = set()
    for inner in element:
        inner_name = tag(inner)
        repeats = rule.children.get(inner_name)
        if repeats is None and inner_name != "Extension":
            raise fault(inner, f"<{inner_name}> in <{name}> is not supported")
        if repeats is False and inner_name in seen:
            raise fault(inner, f"<{name}> has a second <{inner_name}>")
        seen.add(inner_name)
        if inner_name not in FREE_FORM:
            _check(inner, inner_name)


def fault(element: Element, message: str) -> InputError:
    return InputError(Fault(message, Position(element.getroottree().docinfo.URL or "", element.sourceline or 1)))


def tag(element: Element) -> str:
    return str(element.tag).removeprefix(PREFIX)


def children(element: Element, names: str) -> list[Element]:
    """The children with any of these names, which spaces divide."""
    return list(element.iterchildren(*(PREFIX + name for name in names.split())))


def within(element: Element, group: str, name: str) -> list[Element]:
    """The members of an optional group, such as the output fields of `Output`."""
    return [member for found in children(element, group) for member in children(found, name)]


def child(element: Element, names: str) -> Element:
    found = children(element, names)
    if len(found) != 1:
        raise fault(element, f"<{tag(element)}> needs one <{'> or <'.join(names.split())}>")
    return found[0]


def attribute(element: Element, name: str) -> str:
    value = element.get(name)
    if value is None:
        raise fault(element, f"<{tag(element)}> needs the attribute {name}")
    return value


def number(element: Element, name: str, default: float | None = None) -> float:
    if default is not None and element.get(name) is None:
        return default
    return as_number(element, attribute(element, name))


def as_number(element: Element, text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise fault(element, f'"{text}" in <{tag(element)}> is not a number')
    return value


def extensions(element: Element) -> dict[str, str]:
    ours = (each for each in children(element, "Extension") if each.get("extender") == EXTENDER)
    return {attribute(each, "name"): attribute(each, "value") for each in ours}
