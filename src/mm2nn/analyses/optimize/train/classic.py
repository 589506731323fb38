"""The textbook designs, in coded units."""

from itertools import combinations, product

import numpy as np
from scipy.linalg import hadamard

from mm2nn.ir.columns import Numbers

LARGEST, TRIES = 128, 4


def two_level(factors: int, runs: int, random: np.random.Generator) -> tuple[str, Numbers] | None:
    """Its name, and orthogonal columns of least aberration. None if there are none of this size."""
    if runs % 2**factors == 0:
        return "a full factorial", np.tile(list(product((-1.0, 1.0), repeat=factors)), (runs // 2**factors, 1))
    if runs <= factors or runs > LARGEST or (columns := _hadamard(runs)) is None:
        return None
    best = min((_least_aberration(columns, factors, random) for _ in range(TRIES)), key=_aberration)
    return "a Plackett-Burman design" if runs & (runs - 1) else "a fractional factorial", best


def response_surfaces(factors: int, random: np.random.Generator) -> list[tuple[str, Numbers]]:
    """Without their centre points. The axial runs lie on the faces, so that no setting leaves its range."""
    found, axes = [], np.eye(factors)
    if 2 <= factors <= 7 and (cube := two_level(factors, 2 ** (factors - (factors > 4)), random)):
        found.append(("a central composite design", np.vstack([cube[1], axes, -axes])))
    if 3 <= factors <= 5:
        edges = [a * one + b * other for one, other in combinations(axes, 2) for a, b in product((-1, 1), repeat=2)]
        found.append(("a Box-Behnken design", np.array(edges)))
    return found


def _hadamard(order: int) -> Numbers | None:
    """Its balanced columns: Sylvester's, Paley's, or those of half the order doubled."""
    if order < 4 or order % 4:
        return None
    if not order & (order - 1):
        return np.asarray(hadamard(order, np.float64)[:, 1:])
    if all((prime := order - 1) % divisor for divisor in range(2, order - 1)):
        first = np.where(np.isin(np.arange(prime), np.arange(prime) ** 2 % prime), 1.0, -1.0)
        return np.vstack([*(np.roll(first, shift) for shift in range(prime)), -np.ones(prime)])
    if (half := _hadamard(order // 2)) is None:
        return None
    return np.kron([[1.0, 1.0], [1.0, -1.0]], np.column_stack([np.ones(len(half)), half]))[:, 1:]


def _aberration(design: Numbers) -> tuple[float, ...]:
    """The moments of the runs' likeness, which rank designs as their word lengths do (Xu 2003)."""
    likeness = design @ design.T
    squares = likeness * likeness
    return tuple(float((squares * other).sum()) for other in (likeness, squares, squares * likeness))


def _least_aberration(columns: Numbers, factors: int, random: np.random.Generator) -> Numbers:
    """Greedily. Columns that agree in the first run of a folded half keep main effects clear of interactions."""
    order = random.permutation(columns.shape[1]).tolist()
    folded = [
        place for place in order if (columns[: len(columns) // 2, place] == -columns[len(columns) // 2 :, place]).all()
    ]
    found = []
    for offered in (order, folded)[: 1 + (len(folded) >= factors)]:
        chosen: list[int] = []
        while len(chosen) < factors:
            left = (place for place in offered if place not in chosen)
            chosen.append(min(left, key=lambda place: _aberration(columns[:, [*chosen, place]])))
        found.append(columns[:, chosen])
    return min(found, key=_aberration)
