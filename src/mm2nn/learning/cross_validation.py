"""Cross-validation: whole fits side by side on the machine's cores, and cross-fitting of small models."""

import logging
import math
from collections.abc import Callable, Sequence, Sized
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from mm2nn.common.parallel import Call, parallel_map, workers
from mm2nn.common.text import counted
from mm2nn.data.splits import Split
from mm2nn.ir.columns import Numbers

Fitted = TypeVar("Fitted")
Tested = TypeVar("Tested")

MANY_FITS, MANY_ROWS = 8, 10_000

progress = logging.getLogger(__name__)


def cross_validate(
    fit: Callable[[Any, Any], Fitted],
    test: Callable[[Any, Any, Split], Tested],
    settings: Any,
    data: Sized,
    splits: Sequence[Split],
    name: str,
    nouns: tuple[str, str] = ("row", "ones"),
    *,
    locally: bool = False,
    informed: Callable[[Any, list[Tested]], Any] | None = None,
) -> tuple[Fitted, list[Tested]]:
    """Runs `fit(settings, data)`, and `test(settings, data, split)` for each split. They share `settings.budget`.

    The progress log calls the model `name`; `nouns` are its words for a row of the data, and for what is held out.
    With `informed`, the fit waits for the tests, and gets the settings that it makes from their results.
    """
    fits, at_once = len(splits) + 1, 1 if locally else workers()
    if settings.budget:
        rounds = math.ceil(len(splits) / at_once) + 1 if informed else math.ceil(fits / at_once)
        settings = replace(settings, budget=settings.budget / rounds)
    tests, results = [(test, settings, data, split) for split in splits], list[Any]()
    sizes = counted(len(data), nouns[0]), counted(len(splits), "test")
    progress.info("%s: training on %s, with %s on unseen %s", name, *sizes, nouns[1])

    def run(calls: Sequence[Call]) -> None:
        for result in parallel_map(calls, locally=locally, may_be_quick=len(data) < MANY_ROWS and not settings.budget):
            results.append(result)
            if fits <= MANY_FITS or not len(results) % MANY_FITS:
                progress.info("%s: %d of %d fits done", name, len(results), fits)

    if informed:
        run(tests)
        run([(fit, informed(settings, results), data)])
        return results[-1], results[:-1]
    run([(fit, settings, data), *tests])
    return results[0], results[1:]


def cross_predict(predict: Callable[[Split], Numbers], splits: Sequence[Split]) -> Numbers:
    """Out-of-fold predictions in the order of the rows. `predict` fits on a split's `train`, and gives its `test`."""
    order = np.argsort(np.concatenate([split.test for split in splits]))
    return np.asarray(np.concatenate([predict(split) for split in splits])[order])
