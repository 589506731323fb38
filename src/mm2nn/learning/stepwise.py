"""Forward selection among very many columns, in a time that suits them: the few that act beyond chance."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from mm2nn.ir.columns import Indices, Numbers

WAVES = 4  # half cosines over a column's ranks, which stand for its bends
MOST_TERMS, MOST_PARTNERS, PAIR_SEARCHES = 80, 8, 4
FALSE_COLUMNS, FALSE_OTHERS = 0.15, 0.02  # the chance at each step that luck brings in a column; a bend or a product


@dataclass(frozen=True, eq=False)
class Found:
    """The columns that act, the strongest first, and the estimates of all rows from the known ones."""

    columns: list[int]
    estimates: Numbers


class Stepwise:
    """A term is a column, one of its bends, or the product of two columns."""

    def __init__(self, x: Numbers) -> None:
        self._x = ((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)).T.astype(np.float32)
        order = np.sort(self._x, axis=1)
        ranks = np.array(
            [own.searchsorted(one) + own.searchsorted(one, "right") for own, one in zip(order, self._x, strict=True)],
            np.float32,
        )
        angles = ranks * np.float32(np.pi / 2 / len(x))
        self._terms = np.vstack([self._x, *(np.cos(wave * angles) for wave in range(1, WAVES + 1))])

    def select(self, y: Numbers, known: Indices, *, pairs: int = PAIR_SEARCHES) -> Found:
        """Adds the best term for as long as it explains more than the luckiest of its kind would."""
        x, terms, width = self._x[:, known], self._terms[:, known], len(self._x)
        basis = np.full((1, self._x.shape[1]), len(known) ** -0.5)  # orthonormal over the known rows
        whole = np.einsum("ij,ij->i", terms, terms).astype(np.float64)
        free = whole - (terms @ basis[0, known].astype(np.float32)) ** 2  # what the basis leaves of each term
        residuals, columns, squares = y[known] - y[known].mean(axis=0), list[int](), x * x
        tolls = np.repeat([_toll(width, FALSE_COLUMNS), _toll(WAVES * width)], [width, WAVES * width])

        def best_product(partners: list[int] | slice) -> tuple[float, list[int]]:
            matches = sum(((x[partners] * one) @ x.T) ** 2 for one in residuals.T.astype(np.float32))
            gains = matches / (squares[partners] @ squares.T + 1e-9)
            a, b = divmod(int(gains.argmax()), width)
            return _toll(gains.size), [int(np.arange(width)[partners][a]), b]

        def added(term: Numbers, toll: float) -> Numbers | None:
            for _ in range(2):
                term = term - (basis[:, known] @ term[known]) @ basis
            if (length := np.linalg.norm(term[known])) < 1e-4:
                return None
            share = ((term[known] / length @ residuals) ** 2).sum() / (residuals**2).sum()
            return term / length if -np.log1p(-min(share, 1 - 1e-12)) * (len(known) - len(basis) - 1) > toll else None

        while len(basis) <= min(MOST_TERMS, len(known) // 3) and (residuals**2).mean() > 1e-10 * y.var():
            gains = ((terms @ residuals.astype(np.float32)) ** 2).sum(axis=1) / np.maximum(free, 1e-5 * whole + 1e-9)
            best = int((gains / tolls).argmax())
            new, own = added(self._terms[best], tolls[best]), [best % width]
            if new is None and columns:
                toll, own = best_product(list(dict.fromkeys(columns))[:MOST_PARTNERS])
                new = added(self._x[own].prod(axis=0), toll)
            if new is None and (pairs := pairs - 1) >= 0:
                toll, own = best_product(slice(None))
                new = added(self._x[own].prod(axis=0), toll)
            if new is None:
                break
            basis, columns = np.vstack([basis, new]), columns + own
            free -= (terms @ new[known].astype(np.float32)) ** 2
            residuals = residuals - np.outer(new[known], new[known] @ residuals)
        return Found(list(dict.fromkeys(columns)), basis.T @ (basis[:, known] @ y[known]))


def _toll(candidates: int, chance: float = FALSE_OTHERS) -> float:
    """The chi-square that the luckiest of so many terms seldom reaches."""
    return NormalDist().inv_cdf(chance / 2 / max(candidates, 4)) ** 2
