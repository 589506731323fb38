"""What `kb list` and `kb show` print."""

from collections.abc import Sequence

from mm2nn.common.errors import InputError
from mm2nn.knowledge.base import KnowledgeBase
from mm2nn.knowledge.entry import Entry
from mm2nn.knowledge.vocabulary import PREFIXES, model_iri

LEADING_SCORES = {"macro_f1": "mean F1", "r2": "R²", "agreement": "agreement"}


def listing(entries: Sequence[Entry]) -> str:
    rows = [
        (one.id, one.name, one.context.analysis, one.context.machine or "-", _leading(one), one.added[:10])
        for one in entries
    ]
    return _aligned([("id", "name", "analysis", "machine", "score", "added"), *rows])


def _account(base: KnowledgeBase, entry: Entry) -> str:
    context = entry.context
    features: dict[str, list[str]] = {}
    for kind, _, name in (feature.partition(":") for feature in sorted(context.features)):
        features.setdefault(kind, []).append(name)
    facts = {
        "model": f"{entry.name} ({model_iri(entry.id)})",
        "added": entry.added,
        "learned from": entry.parent,
        "pipeline": " ".join(entry.pipeline.split()),
        "target": _with_unit(context.target, context.target_unit),
        "inputs": ", ".join(_with_unit(name, unit) for name, unit in context.inputs.items()),
        "rate": f"{context.rate:g} Hz" if context.rate else None,
        "machine": context.machine,
        **{kind: ", ".join(names) for kind, names in features.items()},
        "scores": ", ".join(f"{name} {value:.3g}" for name, value in entry.scores.items()),
        "files": ", ".join(base.files(entry.id)),
    }
    return _aligned([(name, value) for name, value in facts.items() if value])


def shown(base: KnowledgeBase, name: str) -> str:
    """A model, or else the thing or concept of an IRI."""
    short = _short(name)
    if ":" not in name or (short.startswith("model:") and "/" not in short):
        return _account(base, base.entry(name))
    if not (facts := base.describe(name)):
        raise InputError(f"{base.path} knows nothing of {name}")
    return _aligned([(_short(link), ", ".join(sorted(map(_short, values)))) for link, values in sorted(facts.items())])


def _short(iri: str) -> str:
    fitting = (f"{prefix}:{iri.removeprefix(start)}" for prefix, start in PREFIXES.items() if iri.startswith(start))
    return next(fitting, iri)


def _leading(entry: Entry) -> str:
    told = (f"{words} {entry.scores[name]:.3f}" for name, words in LEADING_SCORES.items() if name in entry.scores)
    return next(told, "-")


def _with_unit(name: str, unit: str | None) -> str:
    return f"{name} [{unit}]" if unit else name


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
