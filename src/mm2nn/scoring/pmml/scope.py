"""What a model can see, and the program that all the document's models add their steps to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mm2nn.core.estimators import Estimator
from mm2nn.core.expressions import Expression, Reference, claim_name, type_of
from mm2nn.core.functions import Type
from mm2nn.core.program import Define, Estimate, Step
from mm2nn.scoring.pmml.markup import Element, attribute, child, children, fault


@dataclass(frozen=True)
class Scope:
    visible: dict[str, str]  # the program's name for each of the document's
    types: dict[str, Type]
    taken: set[str]
    steps: list[Step] = field(default_factory=list)
    targets: tuple[str, ...] = ()

    def inside(self, model: Element) -> "Scope":
        """A model sees only what its mining schema lists."""
        fields = children(child(model, "MiningSchema"), "MiningField")
        inputs = {attribute(each, "name"): each for each in fields if each.get("usageType") != "target"}
        targets = tuple(attribute(each, "name") for each in fields if each.get("usageType") == "target")
        return replace(self, visible={name: self.find(each, name) for name, each in inputs.items()}, targets=targets)

    def find(self, element: Element, name: str) -> str:
        if name not in self.visible:
            raise fault(element, f'the field "{name}" is not defined here')
        return self.visible[name]

    def show(self, element: Element, step: str) -> None:
        """Make a step visible under the element's name."""
        name = attribute(element, "name")
        if name in self.visible:
            raise fault(element, f'the field "{name}" is defined twice')
        self.visible[name] = step

    def define(self, element: Element, expression: Expression) -> str:
        if isinstance(expression, Reference):
            return expression.name
        name = claim_name(element.get("name", "value"), self.taken)
        try:
            self.types[name] = type_of(expression, self.types)
        except TypeError as error:
            raise fault(element, str(error)) from error
        self.steps.append(Define(name, expression))
        return name

    def estimate(self, model: Element, estimator: Estimator, needs: Sequence[str], width: int = 1) -> tuple[str, ...]:
        for name in needs:
            if self.types[name] != "number":
                raise fault(model, f'the model needs a number for "{name}"')
        gives = tuple(claim_name("estimate", self.taken) for _ in range(width))
        self.types.update(dict.fromkeys(gives, "number"))
        self.steps.append(Estimate(gives, estimator, tuple(needs)))
        return gives


@dataclass(frozen=True)
class Outcome:
    """The steps that hold a model's results."""

    predicted: tuple[str, ...]  # one for each target
    outputs: dict[Element, str] = field(default_factory=dict)
