"""Parts the state variables of a wide log into modules that move independently of each other."""

from collections.abc import Mapping

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from mm2nn.analyses.automaton.runtime.model import Machine
from mm2nn.analyses.automaton.train.log import Log
from mm2nn.analyses.automaton.train.tolerances import WELL_SEEN, Groups
from mm2nn.ir.columns import Indices, Numbers

COUPLED = 0.03  # the mean coupling at which two groups of variables are one module
WORTHWHILE = 0.6  # the most states that the modules have together, over those of the whole
MOST_LEVELS = 500  # of a variable; one with more is a reading


def propose_modules(machine: Machine, log: Log, declarations: Mapping[str, str]) -> list[str]:
    """An `equipment` line for each module, or none if the machine moves as one."""
    codes = np.array([np.unique(values, return_inverse=True)[1] for values in zip(*log.labels, strict=True)])
    if not declarations or len(codes) < 2 or codes.max() >= MOST_LEVELS:
        return []
    module = _cluster(codes[:, log.state], log)
    states = [np.unique(codes[module == k], axis=1, return_inverse=True)[1].ravel() for k in range(module.max() + 1)]
    if sum(own.max() + 1 for own in states) > WORTHWHILE * len(log.labels):
        return []
    owners = [np.argmin([_unexplained(means, own[log.state]) for own in states]) for means in log.means]
    names = np.array([*machine.variables, *(signal.name for signal in machine.signals)])
    members = (names[np.append(module, owners) == k] for k in range(len(states)))
    return [
        f"equipment {machine.name}_{k} {{ {'  '.join(declarations[name] for name in own)} }}"
        for k, own in enumerate(members, 1)
    ]


def _cluster(values: Indices, log: Log) -> Indices:
    """The module of each variable, numbered as they are declared. Those that hardly change make one."""
    changed = (values != np.roll(values, 1, axis=1)) & log.entered
    busy, module = np.flatnonzero(changed.sum(axis=1) >= WELL_SEEN), np.zeros(len(values), np.intp)
    if len(busy) > 1:
        # A pause of the whole machine would couple all its parts.
        seconds = np.minimum(log.duration, np.quantile(log.duration, 0.98)) + 1e-9
        shares = [np.bincount(values[b], seconds) / seconds.sum() for b in busy]
        at_changes = (values[busy][:, changed[a]] for a in busy)
        told = np.array([list(map(_told, [at[a]] * len(busy), at, shares)) for a, at in enumerate(at_changes)])
        gained, possible = (told + told.transpose(1, 0, 2)).T
        distances = squareform(1 - np.clip(gained / possible, 0, 1), checks=False)
        module[busy] = fcluster(linkage(distances, "average"), 1 - COUPLED, "distance")
    _, firsts, module = np.unique(module, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[module]


def _told(changes: Indices, others: Indices, shares: Numbers) -> tuple[float, float]:
    """What the changes of one variable tell of another's value beyond chance, and all there is to tell, in nats."""
    cells, counts = np.unique(changes * len(shares) + others, return_counts=True)
    change, other = np.divmod(cells, len(shares))
    surprise = -float(counts @ np.log(shares[other]))
    left = -float(counts @ np.log(counts / np.bincount(change, counts)[change]))
    return surprise - left - (len(cells) - len(set(change))) / 2 - 1, surprise + 1


def _unexplained(means: Numbers, states: Indices) -> float:
    known = np.isfinite(means)
    groups = Groups(states[known], means[known], states.max() + 1)
    return float(groups.variances @ groups.counts)
