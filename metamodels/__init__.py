"""The Ecore meta-models, and their instances as XMI files. Each has a module of its classes, with a generated stub."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import as_file, files
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import Any

from lxml import etree
from pyecore.ecore import BadValueError, EClass, EEnum, EEnumLiteral, EObject, EPackage, EString, EStructuralFeature
from pyecore.resources import URI, ResourceSet
from pyecore.resources.xmi import XMIResource

from mm2nn.common.errors import Fault, InputError, did_you_mean
from mm2nn.common.text import listed

MOST_BYTES = 100_000_000
_SCHEMA_LOCATION = "{http://www.w3.org/2001/XMLSchema-instance}schemaLocation"
_LOADING = Lock()
_LITERALS: dict[EStructuralFeature, dict[str, EEnumLiteral]] = {}


def _epackage(name: str) -> EPackage:
    with _LOADING:  # two threads would each get classes of their own
        return _loaded(name)


@cache
def _loaded(name: str) -> EPackage:
    with as_file(files(__name__) / f"{name}.ecore") as path:
        loaded: EPackage = ResourceSet().get_resource(URI(str(path))).contents[0]
    for eclass in (one for one in loaded.eClassifiers if isinstance(one, EClass)):
        for feature in (one for one in eclass.eStructuralFeatures if isinstance(one.eType, EEnum)):
            _hold_as_text(feature)
    return loaded


def _hold_as_text(feature: EStructuralFeature) -> None:
    """pyecore would turn an unknown literal into None, so that no check could name it. Code compares texts, too."""
    _LITERALS[feature] = {one.literal or one.name: one for one in feature.eType.eLiterals}
    feature.eType = EString
    if feature.defaultValueLiteral is None and not feature.unsettable:
        feature.defaultValueLiteral = next(iter(_LITERALS[feature]))


def load_classes(name: str) -> list[EClass]:
    """The classes of NAME.ecore, in the file's order."""
    return [one for one in _epackage(name).eClassifiers if isinstance(one, EClass)]


def literals(feature: EStructuralFeature) -> dict[str, EEnumLiteral]:
    """The literals of its enumeration, if it has one, by the text that a model holds for each."""
    return _LITERALS.get(feature, {})


@cache
def features(eclass: EClass) -> list[EStructuralFeature]:
    """Inherited features first. pyecore's own lists are sets, whose order changes from run to run."""
    return [
        feature for one in (*reversed(list(eclass.eAllSuperTypes())), eclass) for feature in one.eStructuralFeatures
    ]


def values(element: EObject, feature: EStructuralFeature) -> list[Any]:
    """What a feature holds, as a list even if it is single or empty."""
    value = element.eGet(feature)
    return [one for one in (value if feature.many else [value]) if one is not None]


def contents(element: EObject) -> Iterator[EObject]:
    """The element and all that it contains, each before its own contents."""
    waiting = [element]
    while waiting:
        yield (element := waiting.pop())
        held = [feature for feature in features(element.eClass) if feature.is_reference and feature.containment]
        waiting += reversed([child for feature in held for child in values(element, feature)])


def structural_faults(root: EObject) -> list[Fault]:
    """Where a model has fewer or more of something than its meta-model allows."""
    faults = []
    for element in contents(root):
        for feature in features(element.eClass):
            count, least, most = len(values(element, feature)), feature.lowerBound, feature.upperBound
            if count < least or 0 <= most < count:
                bound = f"at least {least}" if count < least else f"at most {most}"
                problem = f'has {count} "{feature.name}" and needs {bound}' if count else f'has no "{feature.name}"'
                where = getattr(element, "name", None) or element.eURIFragment()
                faults.append(Fault(f"{element.eClass.name} {where} {problem}", check="multiplicity"))
    return faults


def unknown_literals(root: EObject) -> Iterator[Fault]:
    """Where a model has a word that its feature's enumeration lacks."""
    for element in contents(root):
        for feature in filter(literals, features(element.eClass)):
            for word in set(values(element, feature)) - set(known := literals(feature)):
                where = getattr(element, "name", None) or element.eURIFragment()
                message = f'the {feature.name} of {where} is {listed(known, "or")}, not "{word}"'
                yield Fault(message + did_you_mean(word, known), check="unknown-literal")


def save(root: EObject, path: Path) -> None:
    """Writes a model as an XMI file."""
    path.write_bytes(as_xmi(root))


def as_xmi(root: EObject) -> bytes:
    """A model as the content of an XMI file."""
    stream = _Bytes(b"")
    resource = _WrittenResource(stream)
    resource.append(root)
    resource.save()
    return stream.buffer.getvalue()


def load(path: Path, name: str) -> Any:
    """The model in an XMI file of the meta-model NAME. No other file or address is ever opened."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is larger than the limit of {MOST_BYTES // 10**6} MB for an XMI file")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}") from None
    try:
        resource = _ClosedResource(_Bytes(_plain_xml(data)), _epackage(name))
        resource.load()
        (root,) = resource.contents
    except BadValueError as error:
        raise InputError(f"{path} is no valid {name} model: a value or link is of the wrong kind ({error})") from None
    except Exception as error:  # pyecore has no error class of its own: a broken file raises whatever it runs into
        raise InputError(f"{path} is no valid {name} model: {error}") from None
    if not root.eClass.name.endswith("Model"):
        raise InputError(f"{path} holds a {root.eClass.name}, not a whole {name} model")
    return root


def _plain_xml(data: bytes) -> bytes:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    root = etree.fromstring(data, parser)
    if root.getroottree().docinfo.doctype:
        raise ValueError("it has a DOCTYPE, and entities are not read")
    if root.xpath("//@href"):
        raise ValueError("it refers to another file")
    if root.xpath("//@*[local-name() = 'nil']"):
        raise ValueError("it holds a nil value; leave the element out")
    etree.strip_attributes(root, _SCHEMA_LOCATION)
    return etree.tostring(root)


class _Bytes(URI):
    def __init__(self, data: bytes) -> None:
        super().__init__("model.xmi")
        self.buffer = BytesIO(data)

    def create_instream(self) -> BytesIO:
        return self.buffer

    def create_outstream(self) -> BytesIO:
        return self.buffer


class _WrittenResource(XMIResource):
    """Works out the link to an element once, not for each of the many edges that lead to it."""

    def __init__(self, uri: URI) -> None:
        super().__init__(uri)
        self._build_path_from = cache(self._build_path_from)

    def _go_across(self, element: EObject, serialize_default: bool = False) -> Any:
        for empty in [feature for feature in element._isset if feature.many and not element.eGet(feature)]:
            del element._isset[empty]  # or pyecore writes the text "[]" for it
        node = super()._go_across(element, serialize_default)
        for chosen in (feature for feature in element._isset if literals(feature) and element.eGet(feature)):
            node.set(chosen.name, element.eGet(chosen))  # even the default, so that a reader sees what can be edited
        return node


class _ClosedResource(XMIResource):
    """Knows one meta-model, and follows no link out of its own document."""

    def __init__(self, uri: URI, epackage: EPackage) -> None:
        super().__init__(uri)
        self.epackage = epackage

    def _get_metaclass(self, nsuri: str, name: str) -> Any:
        return self.get_metamodel(nsuri).getEClassifier(name)

    def get_metamodel(self, nsuri: str) -> EPackage:
        if nsuri != self.epackage.nsURI:
            raise ValueError(f'its namespace is "{nsuri or ""}", not "{self.epackage.nsURI}"')
        return self.epackage

    def _decode_eattribute_value(self, element: EObject, feature: Any, value: str, from_tag: bool = False) -> None:
        """pyecore would take any word but "true" for false."""
        if feature.eType.eType is bool:
            if value.strip() not in ("true", "1", "false", "0"):
                raise ValueError(f'{feature.name} is "true" or "false", not "{value}"')
            value = "true" if value.strip() in ("true", "1") else "false"
        try:
            super()._decode_eattribute_value(element, feature, value, from_tag)
        except ValueError:
            raise ValueError(
                f'{feature.name} takes a {"whole " * (feature.eType.eType is int)}number, not "{value}"'
            ) from None

    def _is_external(self, path: str) -> tuple[str | None, str]:
        uri, fragment = super()._is_external(path)
        if uri:
            raise ValueError("it refers to another file")
        return uri, fragment

    def resolve(self, fragment: str, resource: Any = None) -> Any:
        try:
            return super().resolve(fragment, resource)
        except (LookupError, AttributeError, ValueError, StopIteration):
            raise ValueError(f'it refers to "{fragment}", which is not in the file') from None
