"""What `kb list` and `kb show` print."""

from collections.abc import Sequence

from mm2nn.common.errors import InputError
from mm2nn.common.text import titled
from mm2nn.knowledge.base import KnowledgeBase
from mm2nn.knowledge.entries import Entry
from mm2nn.knowledge.vocabulary import PREFIXES, model_iri


def format_entries(entries: Sequence[Entry]) -> str:
    """The table of `kb list`."""
    rows = [
        (one.id, one.name, one.context.analysis, one.context.machine or "-", one.leading_score or "-", one.added[:10])
        for one in entries
    ]
    return _align([("id", "name", "analysis", "machine", "score", "added"), *rows])


def _format_entry(base: KnowledgeBase, entry: Entry) -> str:
    context = entry.context
    features: dict[str, list[str]] = {}
    for kind, _, name in (feature.partition(":") for feature in sorted(context.features)):
        features.setdefault(kind, []).append(name)
    facts = {
        "model": f"{entry.name} ({model_iri(entry.id)})",
        "added": entry.added,
        "learned from": entry.parent,
        "pipeline": " ".join(entry.pipeline.split()),
        "target": titled(context.target, context.target_unit),
        "inputs": ", ".join(titled(name, unit) for name, unit in context.inputs.items()),
        "rate": f"{context.rate:g} Hz" if context.rate else None,
        "machine": context.machine,
        **{kind: ", ".join(names) for kind, names in features.items()},
        "scores": ", ".join(f"{name} {value:.3g}" for name, value in entry.scores.items()),
        "files": ", ".join(base.files(entry.id)),
    }
    return _align([(name, value) for name, value in facts.items() if value])


def format_item(base: KnowledgeBase, name: str) -> str:
    """The text of `kb show`: a model, or else the thing or concept of an IRI."""
    short = _shorten_iri(name)
    if ":" not in name or (short.startswith("model:") and "/" not in short):
        return _format_entry(base, base.entry(name))
    if not (facts := base.describe(name)):
        raise InputError(f"{base.path} knows nothing of {name}")
    return _align(
        [(_shorten_iri(link), ", ".join(sorted(map(_shorten_iri, values)))) for link, values in sorted(facts.items())]
    )


def _shorten_iri(iri: str) -> str:
    fitting = (f"{prefix}:{iri.removeprefix(start)}" for prefix, start in PREFIXES.items() if iri.startswith(start))
    return next(fitting, iri)


def _align(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
