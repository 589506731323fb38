"""D-optimal designs by Fedorov's exchange, and the division of a design into blocks."""

import numpy as np

from mm2nn.ir.columns import Indices, Numbers

RUNS_IN_ALL, MOST_STARTS, MOST_PASSES, BLOCK_STARTS = 400, 20, 8, 12


def log_determinant(x: Numbers, prior: Numbers) -> float:
    """Of the information matrix. `prior` is a precision for each column."""
    return float(np.linalg.slogdet(x.T @ x + np.diag(prior))[1])


def d_optimal(candidates: Numbers, prior: Numbers, fixed: Numbers, runs: int, random: np.random.Generator) -> Indices:
    """The rows of a model matrix that best complete the `fixed` ones, from several random starts."""
    starts = (random.integers(len(candidates), size=runs) for _ in range(np.clip(RUNS_IN_ALL // runs, 1, MOST_STARTS)))
    found = (exchange(candidates, prior, fixed, start) for start in starts)
    return max(found, key=lambda rows: log_determinant(np.vstack([fixed, candidates[rows]]), prior))


def exchange(candidates: Numbers, prior: Numbers, fixed: Numbers, start: Indices) -> Indices:
    """Each run in turn gives way to the candidate that raises the determinant most."""
    chosen = start.copy()
    for _ in range(MOST_PASSES):
        x, before = np.vstack([fixed, candidates[chosen]]), chosen.copy()
        inverse = np.linalg.inv(x.T @ x + np.diag(prior))
        variances = ((candidates @ inverse) * candidates).sum(axis=1)
        for run, old in enumerate(before):
            shared = candidates @ (inverse @ candidates[old])
            gains = variances * (1 - variances[old]) + shared**2 - variances[old]
            if gains.max() > 1e-6:
                chosen[run] = gains.argmax()
                for row, sign in ((chosen[run], 1), (old, -1)):
                    along = inverse @ candidates[row]
                    weight = sign / (1 + sign * candidates[row] @ along)
                    inverse, variances = (
                        inverse - weight * np.outer(along, along),
                        variances - weight * (candidates @ along) ** 2,
                    )
        if (chosen == before).all():
            break
    return chosen


def divide(x: Numbers, parts: int, random: np.random.Generator) -> Indices:
    """A part for each run, so that the parts are of one size and have the same mean in each column, or nearly."""
    centred = x - x.mean(axis=0)
    likeness = centred @ centred.T
    distances = likeness.diagonal()[:, None] + likeness.diagonal() - 2 * likeness

    def improved(labels: Indices) -> tuple[float, Indices]:
        while True:
            pulls = likeness @ np.eye(parts)[labels]
            moves = pulls[:, labels] - pulls[np.arange(len(x)), labels][:, None]
            changes = np.where(labels[:, None] != labels, moves + moves.T + distances, 0)
            if changes.min() > -1e-9:
                return float(pulls[np.arange(len(x)), labels].sum()), labels
            pair = list(divmod(int(changes.argmin()), len(x)))
            labels[pair] = labels[pair[::-1]]

    found = (improved(random.permutation(len(x)) % parts) for _ in range(BLOCK_STARTS))
    return min(found, key=lambda one: one[0])[1]
