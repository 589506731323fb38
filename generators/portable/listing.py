"""The graph as what every printer needs: inputs, named steps in order, and outputs."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version

from mm2nn.common.errors import InputError
from mm2nn.generators.pfa import claim_identifier
from mm2nn.generators.portable.graph import Node
from mm2nn.generators.portable.lowering import GuardedValue, Lowering, unsupported
from mm2nn.ir.columns import level_key
from mm2nn.ir.expressions import claim_name
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import ExactField, Field
from mm2nn.ir.row_kernels import KERNELS
from mm2nn.results.store import ORIGIN
from mm2nn.results.summary import TrainingInput
from mm2nn.scoring.log_schema import LogSchema

DEEPEST = 5  # operations within operations, on one line
LONGEST_WORD = 36
_LEAVES = {"number", "true", "false", "raw", "is", "item"}
_VECTORS = {"vector": "features", "dense": "layer", "rbf": "rbf", "trees": "trees"} | {name: name for name in KERNELS}


@dataclass(frozen=True)
class Input:
    """An input as an export takes it: its identifier, and the codes of its levels."""

    field: Field
    word: str
    levels: tuple[str, ...]  # as keys. Their codes count from 1; 0 is a gap, and -1 any other level
    training: TrainingInput  # what the summary says of it, if anything
    is_lab: bool = False  # a soft sensor's measured value or its time, which most rows lack

    @property
    def is_number(self) -> bool:
        return self.field.kind == "number"

    @property
    def codes(self) -> dict[str, int]:
        gaps = dict.fromkeys(["", *map(level_key, self.field.missing)], 0)
        return gaps | {level: code for code, level in enumerate(self.levels, 1) if level not in gaps}

    @property
    def spellings(self) -> list[str]:
        written = {level_key(level): level for level in self.training.levels}
        return [written.get(level, level) for level in self.levels]

    @property
    def range(self) -> str:
        return f"{self.training.low:g} .. {self.training.high:g}" if self.training.low is not None else ""

    @property
    def example(self) -> float | str:
        if self.is_number:
            return float(f"{self.training.middle(0):.6g}")
        return next(iter(self.training.levels or self.levels), "")

    @property
    def example_code(self) -> int:
        return self.codes.get(level_key(str(self.example)), -1)


@dataclass(frozen=True)
class Output:
    """A number, or the text of those phrases whose conditions hold, with a space between each two."""

    name: str
    word: str
    known: Node
    number: Node | None = None
    phrases: tuple[tuple[Node, str], ...] = ()
    joins: bool = False  # whether several phrases can hold at once

    @property
    def longest(self) -> int:
        """In bytes of UTF-8."""
        sizes = [len(phrase.encode()) for _, phrase in self.phrases]
        return sum(sizes) + len(sizes) if self.joins else max(sizes, default=0)


class Listing:
    """A predictor as straight-line code: inputs, named steps in order, and outputs."""

    def __init__(
        self, predictor: Predictor, training: Mapping[str, TrainingInput] | None = None, digest: str = ""
    ) -> None:
        fields = predictor.program.fields
        if any(isinstance(field, ExactField) for field in fields):
            raise InputError("this model comes from another tool; only those that mm2nn built can be exported")
        self.metric, self.reading = predictor.metric, predictor.reading
        self.schema = LogSchema.of(predictor)
        self.word = _word(self.metric.name, set())
        self.origin = f"Written by mm2nn {version('mm2nn')}" + (digest and f" {ORIGIN} {digest[:16]}")
        lowering, taken = Lowering(predictor.program), set[str]()
        self.outputs = [_output(name, lowering, taken) for name in predictor.outputs]
        roots = [node for out in self.outputs for node in (out.known, out.number, *dict(out.phrases)) if node]
        uses = _uses(lowering.graph.nodes.values(), roots)
        self.nodes = [node for node in lowering.graph.nodes.values() if node in uses]
        levels = sorted(node.detail for node in self.nodes if node.op == "is" and node.detail[1])
        taken = set()
        self.inputs = {
            field.name: Input(
                field,
                _word(field.name, taken),
                tuple(level for name, level in levels if name == field.name),
                (training or {}).get(field.name, TrainingInput()),
                bool(self.schema) and field.optional,
            )
            for field in fields
        }
        self.names = self._name_steps(uses)

    @property
    def tables(self) -> dict[Node, str]:
        return {node: name for node, name in self.names.items() if node.table is not None}

    @property
    def stateful(self) -> dict[Node, str]:
        """The steps that remember the rows before."""
        return {node: name for node, name in self.names.items() if node.op in KERNELS}

    @property
    def kernels(self) -> list[str]:
        return list(dict.fromkeys(node.op for node in self.stateful))

    def code(self, node: Node) -> tuple[Input, int]:
        """The input that an `is` tests, and the code that it looks for."""
        given, level = self.inputs[node.detail[0]], node.detail[1]
        return given, given.levels.index(level) + 1 if level else 0

    def _name_steps(self, uses: Mapping[Node, int]) -> dict[Node, str]:
        """What is shared or deep gets a line of its own, named after its inputs. Every name ends in a number."""
        names, depths, sources, counts = {}, dict[Node, int](), dict[Node, tuple[str, ...]](), Counter[str]()
        for node in self.nodes:
            own = [node.detail] if node.op in ("raw", "present") else [node.detail[0]] if node.op == "is" else []
            inherited = (name for each in node.arguments for name in sources.get(each, ()))
            sources[node] = tuple(dict.fromkeys([*own, *inherited]))[:3]
            depths[node] = 0 if node.op in _LEAVES else 1 + max((depths.get(x, 0) for x in node.arguments), default=0)
            is_alias = node.op == "not" and depths[node] == 1
            if node.size or (depths[node] and not is_alias and (uses[node] > 1 or depths[node] >= DEEPEST)):
                words = [self.inputs[name].word for name in sources[node]] if len(sources[node]) < 3 else []
                role = node.op if node.op == "present" else "check" if node.is_truth else "value"
                stem = _VECTORS.get(node.op) or "_".join([*words, role])
                stem = stem[:LONGEST_WORD].strip("_")
                counts[stem] += 1
                names[node], depths[node] = f"{stem}_{counts[stem]}", 0
        return names


def case_folds(levels: Iterable[str]) -> list[tuple[str, str]]:
    """The capitals that these levels could be written with, each with its small form."""
    letters = "".join(levels)
    capitals = (each for each in map(chr, range(0x1F000)) if each.lower() != each and each.lower() in letters)
    return [(each, each.lower()) for each in capitals] + [("Σ", "ς")] * ("ς" in letters)


def _word(name: str, taken: set[str]) -> str:
    """In small letters with single underscores, as a PLC needs."""
    return claim_name(re.sub("_+", "_", claim_identifier(name, set())).lower()[:LONGEST_WORD].strip("_"), taken)


def _output(name: str, lowering: Lowering, taken: set[str]) -> Output:
    value, word = lowering.values[name], _word(name, taken)
    if isinstance(value, GuardedValue):
        return Output(name, word, value.known, value.node)
    phrases = tuple((holds, phrase) for holds, phrase in value.phrases if isinstance(phrase, str))
    if value.glue == "" or len(phrases) < len(value.phrases):
        raise unsupported(f"makes {name} from the texts that it is given")
    return Output(name, word, value.known, None, phrases, value.glue is not None)


def _uses(nodes: Iterable[Node], roots: Iterable[Node]) -> Counter[Node]:
    uses = Counter(roots)
    for node in reversed(list(nodes)):
        if node in uses:  # a feature gets a line of its own, and a PLC needs the argument of `floor` several times
            uses.update(node.arguments * (2 if node.op in ("vector", "floor") else 1))
    return uses
