"""Parses a document safely, and reads its elements with faults that name the line."""

import math
import re
from typing import TypeAlias

from lxml import etree

from mm2nn.common.errors import Fault, InputError, Position
from mm2nn.formats import check_size
from mm2nn.formats.pmml.dialect import EXTENDER, FREE_FORM, RULES, TYPES
from mm2nn.formats.pmml.functions import text_to_number

Element: TypeAlias = etree._Element

_ROOT = re.compile(r"(\{https?://www\.dmg\.org/PMML-(3_[0-2]|4_[0-4])(_1)?\})?PMML")
_VERSION = re.compile(r"(3\.2|4\.[0-4])(\.\d+)?")
_OF_XML_ITSELF = ("{http://www.w3.org/2001/XMLSchema-instance}", "{http://www.w3.org/XML/1998/namespace}")
_LEAD = re.compile(rb"\A(?:\xef\xbb\xbf)?(\s+)(<\?xml[^>]*>)")  # swapped, so that lines keep their numbers
_SYNONYMS = {"true": "1", "false": "0"}
_WORD = re.compile(r'"((?:\\"|[^"])*+)"|(\S+)')


def parse(content: bytes, source: str) -> Element:
    """The root of a document. Raises InputError for markup that `dialect.py` does not list."""
    check_size(len(content), source)  # the parser itself refuses nesting deeper than 256
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(_LEAD.sub(rb"\2\1", content), parser, base_url=source)
    except etree.XMLSyntaxError as error:
        message = f"this is not a PMML document, or it is damaged: {error.msg}"
        raise InputError(Fault(message, Position(source, error.lineno or 1))) from error
    if root.getroottree().docinfo.doctype:
        raise fault(root, "a PMML document may not have a DOCTYPE or entities")
    if not _ROOT.fullmatch(str(root.tag)):
        raise fault(root, f"this is not a document of PMML 3.2 to 4.4: it starts with <{root.tag!s}>")
    _mend_attributes(root, "PMML")
    if not _VERSION.fullmatch(attribute(root, "version").strip()):
        raise fault(root, f'version="{root.get("version")}" is not supported, only PMML 3.2 to 4.4')
    _check(root, "PMML", str(root.tag).removesuffix("PMML"))
    return root


def _mend_attributes(element: Element, name: str) -> None:
    """Respells as the standard does where only one thing can be meant, and refuses the rest."""
    known = RULES[name].attributes
    for key, value in element.items():
        allowed = known.get(key)
        if allowed is not None and (value in allowed if allowed else key != "dataType" or value in TYPES):
            continue
        if key.startswith(_OF_XML_ITSELF):
            continue
        proper = next((each for each in known if each.lower() == key.lower()), None)
        meant = _meant(proper, value, known[proper]) if proper else None
        if proper is None or meant is None:
            raise fault(element, f'{key}="{value}" on <{name}> is not supported')
        if key != proper and element.get(proper, meant) != meant:
            raise fault(element, f"<{name}> has both {proper} and {key}")
        del element.attrib[key]
        element.set(proper, meant)


def _meant(key: str, value: str, allowed: frozenset[str]) -> str | None:
    """Of an attribute's fixed values, the one that is written in another case, or as another form of its number."""

    def gist(text: str) -> str:
        text = text.strip().lower()
        return _SYNONYMS.get(text) or re.sub(r"(?<=\d)\.0*$", "", text)

    if not allowed:
        return gist(value) if key == "dataType" and gist(value) in TYPES else value
    return next((each for each in allowed if gist(each) == gist(value)), None)


def _check(element: Element, name: str, prefix: str) -> None:
    rule = RULES[name]
    _mend_attributes(element, name)
    if not len(element):
        return
    seen = set()
    for inner in element:
        inner_name = str(inner.tag).removeprefix(prefix)
        repeats = rule.children.get(inner_name)
        if repeats is None and inner_name != "Extension":
            raise fault(inner, f"<{inner_name}> in <{name}> is not supported")
        if repeats is False and inner_name in seen:
            raise fault(inner, f"<{name}> has a second <{inner_name}>")
        seen.add(inner_name)
        if inner_name not in FREE_FORM:
            _check(inner, inner_name, prefix)


def fault(element: Element, message: str) -> InputError:
    """An error that names the element's file and line."""
    return InputError(Fault(message, Position(element.getroottree().docinfo.URL or "", element.sourceline or 1)))


def tag(element: Element) -> str:
    """The element's name, without its namespace."""
    return str(element.tag).rpartition("}")[2]


def children(element: Element, names: str) -> list[Element]:
    """The children with any of these names, which spaces divide."""
    return list(element.iterchildren(*("{*}" + name for name in names.split())))


def within(element: Element, group: str, name: str) -> list[Element]:
    """The members of an optional group, such as the output fields of `Output`."""
    return [member for found in children(element, group) for member in children(found, name)]


def child(element: Element, names: str) -> Element:
    """The one child with any of these names."""
    found = children(element, names)
    if len(found) != 1:
        raise fault(element, f"<{tag(element)}> needs one <{'> or <'.join(names.split())}>")
    return found[0]


def attribute(element: Element, name: str) -> str:
    """An attribute that must be there."""
    value = element.get(name)
    if value is None:
        raise fault(element, f"<{tag(element)}> needs the attribute {name}")
    return value


def number(element: Element, name: str, default: float | None = None) -> float:
    """An attribute as a number. Without a default, it must be there."""
    if default is not None and element.get(name) is None:
        return default
    return as_number(element, attribute(element, name))


def as_number(element: Element, text: str) -> float:
    """A text of this element as a finite number."""
    if not math.isfinite(value := text_to_number(text)):
        raise fault(element, f'"{text}" in <{tag(element)}> is not a number')
    return value


def extensions(element: Element) -> dict[str, str]:
    """The facts that mm2nn left on an element, by name."""
    ours = (each for each in children(element, "Extension") if each.get("extender") == EXTENDER)
    return {attribute(each, "name"): attribute(each, "value") for each in ours}


def words(array: Element) -> list[str]:
    """The entries of an `Array`, where one with spaces stands in quotes."""
    found = [bare or quoted.replace('\\"', '"') for quoted, bare in _WORD.findall(array.text or "")]
    if number(array, "n", len(found)) != len(found):
        raise fault(array, f"this <Array> has {len(found)} entries, not {array.get('n')}")
    return found


def reals(array: Element, width: int) -> list[float]:
    """The numbers of an `Array`, which must be so many."""
    found = words(array)
    if len(found) != width:
        raise fault(array, f"this <Array> has {len(found)} numbers, for {width} fields")
    return [as_number(array, word) for word in found]


def cells(row: Element) -> dict[str, str]:
    """The cells of a table's row, by name with and without a prefix."""
    named = {f"{cell.prefix}:{tag(cell)}": cell.text or "" for cell in row if cell.prefix}
    return {tag(cell): cell.text or "" for cell in row} | named
