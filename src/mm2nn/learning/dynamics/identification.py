"""System identification: each signal's dead time and time constant, and whether the log shows that it acts."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.stateful import Tap
from mm2nn.learning.dynamics.course import Course
from mm2nn.learning.dynamics.search import Dictionary, Whitening, coarse_taps, finer_taps

MOST_ACTING = 24
WIDTHS = (0.6, 0.2)  # of each round of refinement


@dataclass(frozen=True)
class Response:
    """The FOPDT term through which a signal best explains the metric."""

    tap: Tap
    evidence: float = 0.0  # what it adds to the log-likelihood, twice; 0 if no more than the luckiest term would


def identify(
    courses: Mapping[str, Course],
    dead_times: Mapping[str, tuple[int, int]],
    reach: int,
    static: Numbers,
    y: Numbers,
    whitening: Whitening,
) -> dict[str, Response]:
    """One term for each signal, found together. `static` and `y` are columns × rows."""
    dictionary = Dictionary.of(courses, {name: coarse_taps(dead_times[name], reach) for name in courses}, static)
    names = list(courses)
    owners = np.array([*[-1] * len(static), *(names.index(name) for name, _ in dictionary.terms)])
    luck, chosen = 2 * np.log(len(dictionary.terms)) + 2, list[int]()
    for _ in range(3):
        path = dictionary.select(y, whitening).path(dictionary.given, owners)
        found = [terms for terms, _ in takewhile(lambda step: step[1] > luck, islice(path, MOST_ACTING))]
        chosen = found[-1] if found else []
        residuals = dictionary.residuals(y, chosen, whitening)
        before, whitening = whitening, whitening.of(residuals)
        if abs(whitening.correlation - before.correlation) < 0.1 * (1 - before.correlation):
            break

    responses = {name: Response(tap) for name, tap in map(dictionary.term, chosen)}
    columns = {name: dictionary.x[place] for name, place in zip(responses, chosen, strict=True)}
    for width in WIDTHS:
        for name, response in responses.items():
            others = np.vstack([static, *(column for other, column in columns.items() if other != name)])
            near = Dictionary.of(courses, {name: finer_taps(response.tap, dead_times[name], reach, width)}, others)
            gains = near.select(y, whitening).gains(near.given)
            if gains[best := int(gains.argmax())] > 0:
                responses[name], columns[name] = Response(near.term(best)[1], float(gains[best])), near.x[best]
    for place, name in enumerate(names):
        if name not in responses:
            responses[name] = Response(_likeliest_tap(dictionary, np.flatnonzero(owners == place), residuals))
    return {name: responses[name] for name in names}


def _likeliest_tap(dictionary: Dictionary, places: Indices, residuals: Numbers) -> Tap:
    """Of a signal with no straight effect, which may yet have a curved one. Slow terms match by chance more easily."""
    x = dictionary.x[places] / (dictionary.x[places].std(axis=1, keepdims=True) + 1e-30)
    matches = sum(((one @ residuals.T) ** 2).sum(axis=1) / (one.var(axis=1) + 1e-9) for one in (x, x**2))
    reaches = np.array([dictionary.term(place)[1].reach for place in places])
    return dictionary.term(places[np.argmax(matches / np.sqrt(1 + reaches - reaches.min()))])[1]
