"""The refit on a window: a ridge regression of the reported residuals on a few regressors, with forgetting."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple, TypeAlias

from mm2nn.ir.expressions import Expression, Reference, call, sum_terms
from mm2nn.ir.program import Define, Stateful, Step

TINY = 1e-6  # a sum of weights that counts as none

Summing: TypeAlias = Callable[[str, str, slice], Stateful]  # from a name, a factor's name and some of the horizons


class Sums(NamedTuple):
    """For each horizon, over the lab's values: of the residual times a factor, and of that factor."""

    products: list[Expression]
    factors: list[Expression]

    @classmethod
    def of(cls, step: Stateful) -> "Sums":
        given, half = [Reference(name) for name in step.gives[1:]], len(step.gives) // 2
        return cls([*given[:half]], [*given[half:]])


@dataclass(frozen=True)
class Refit:
    """Exponentially weighted least squares. It follows gains that change, as when a catalyst ages."""

    centres: tuple[float, ...]  # of the regressors
    scales: tuple[float, ...]
    horizon: int  # the place of its window among the horizons
    penalty: float

    def steps(self, regressors: Sequence[str], plain: Sums, summing: Summing) -> tuple[list[Step], Expression, Sums]:
        """With what it adds to the estimate now, and the sums of the residuals that its present slopes would leave."""
        names, window = [f"lab.x{k}" for k in range(len(self.centres))], self.horizon
        steps: list[Step] = [
            Define(name, call("if", call("isMissing", Reference(x)), 0, call("/", call("-", Reference(x), at), scale)))
            for name, x, at, scale in zip(names, regressors, self.centres, self.scales, strict=True)
        ]
        steps += (by := [summing(f"{name}.sums", name, slice(None)) for name in names])
        sums, weight = list(map(Sums.of, by)), call("+", plain.factors[window], TINY)
        steps += (
            Define(f"{x}.mean", call("/", own.factors[window], weight)) for x, own in zip(names, sums, strict=True)
        )
        means, matrix = [Reference(f"{name}.mean") for name in names], dict[tuple[int, int], Expression]()
        for i, j in combinations_with_replacement(range(len(names)), 2):
            product = Define(f"{names[i]}.x{j}", call("*", Reference(names[i]), Reference(names[j])))
            steps += [product, own := summing(f"{product.name}.sums", product.name, slice(window, window + 1))]
            covariance = call("-", Sums.of(own).factors[0], call("*", means[i], sums[j].factors[window]))
            matrix[i, j] = call("+", covariance, self.penalty) if i == j else covariance
        for i, own_sums in enumerate(sums):
            matrix[i, len(names)] = call("-", own_sums.products[window], call("*", means[i], plain.products[window]))
        steps += _solve(matrix, slopes := [f"{name}.slope" for name in names])

        def fitted(totals: Sequence[Expression], count: Expression | float) -> Expression:
            parts = zip(slopes, totals, means, strict=True)
            return sum_terms([call("*", Reference(b), call("-", x, call("*", mean, count))) for b, x, mean in parts])

        left: list[Expression] = [
            call("-", total, fitted([own.factors[place] for own in sums], count))
            for place, (total, count) in enumerate(zip(*plain, strict=True))
        ]
        return steps, fitted(list(map(Reference, names)), 1), Sums(left, plain.factors)


def _solve(upper: dict[tuple[int, int], Expression], unknowns: Sequence[str]) -> Iterator[Define]:
    """Gaussian elimination. `upper` is half of a positive definite matrix, with the right side as its last column."""
    size = len(unknowns)

    def at(row: int, column: int) -> Reference:
        return Reference(f"{unknowns[row]}.{column}")

    for (row, column), entry in sorted(upper.items()):
        above = [call("/", call("*", at(k, row), at(k, column)), at(k, k)) for k in range(row)]
        yield Define(at(row, column).name, call("-", entry, sum_terms([*above])) if above else entry)
    for row in reversed(range(size)):
        known = [call("*", at(row, k), Reference(unknowns[k])) for k in range(row + 1, size)]
        rest = call("-", at(row, size), sum_terms([*known])) if known else at(row, size)
        yield Define(unknowns[row], call("/", rest, at(row, row)))
