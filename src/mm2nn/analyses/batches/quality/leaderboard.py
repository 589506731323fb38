"""Sets each way of predicting a lab result beside the plain guesses, on the very same held-out batches."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.batches.quality.problems import Lab, LabProblem
from mm2nn.common.text import amount
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.predictor import Metric
from mm2nn.learning.relevance import clustered_t_statistic
from mm2nn.pipeline.grades import TESTED_ON
from mm2nn.pipeline.scores import Score

MODEL, LINE, LSTM, PRODUCT, MEAN = "model", "linear fit", "LSTM", "product's mean", "overall mean"
CLEARLY_BETTER, BEYOND_CHANCE = 0.95, 1.65  # times the error; in standard errors


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """Held-out predictions of one lab result, by each model and baseline."""

    metric: Metric
    score: Score
    predictions: Mapping[str, Numbers]  # shaped like `score.measured`
    groups: Indices

    @classmethod
    def of(cls, lab: Lab, posed: LabProblem, score: Score, others: Mapping[str, Numbers]) -> "Leaderboard":
        """The means, too, are those of each fold's training batches."""
        rows, products = posed.problem.rows, lab.products[posed.batches]
        targets, overall, own = rows.targets, np.empty_like(score.measured), np.empty_like(score.measured)
        for fold, split in enumerate(posed.problem.schemes[score.scheme]):
            tested, known = score.fold == fold, pd.DataFrame(targets[split.train])
            means = known.groupby(products[split.train]).mean().reindex(products[score.rows[tested]])
            overall[tested], own[tested] = known.mean(), means.fillna(known.mean())
        guesses = {PRODUCT: own, MEAN: overall} if lab.product else {MEAN: overall}
        return cls(rows.metric, score, {MODEL: score.predicted, **others, **guesses}, rows.groups[score.rows])

    @property
    def guess(self) -> str:
        """The better of the plain guesses."""
        return min((name for name in (PRODUCT, MEAN) if name in self.predictions), key=self.error)

    @property
    def tested_on(self) -> str:
        return TESTED_ON[self.score.scheme].replace("rows", "batches")

    def losses(self, name: str) -> Numbers:
        if not self.metric.levels:
            return np.asarray((self.predictions[name] - self.score.measured)[:, 0] ** 2)
        chosen = self.score.chosen if name == MODEL else self.predictions[name].argmax(axis=1)
        return np.asarray(chosen != self.score.measured.argmax(axis=1), np.float64)

    def error(self, name: str) -> float:
        """The root mean square; for a category, the share that is wrong."""
        return float(self.losses(name).mean() ** (1 if self.metric.levels else 0.5))

    def beats(self, name: str, other: str) -> bool:
        gains = np.sqrt(self.losses(other)) - np.sqrt(self.losses(name))
        return (
            self.error(name) < CLEARLY_BETTER * self.error(other)
            and clustered_t_statistic(gains, self.groups) > BEYOND_CHANCE
        )

    def shown(self, name: str) -> str:
        return f"{self.error(name):.0%}" if self.metric.levels else amount(self.error(name), self.metric.unit)

    def facts(self) -> dict[str, Any]:
        return {
            "tested_on": self.tested_on,
            "batches": len(self.score.rows),
            "declined": self.score.declined,
            "error": self.error(MODEL),
            "spread": None if self.metric.levels else self.score.spread,
            "guess": self.guess,
            "guess_error": self.error(self.guess),
            "beats_guess": self.beats(MODEL, self.guess),
            "leaderboard": [
                {"name": name, "error": self.error(name), "beats_guess": self.beats(name, self.guess)}
                for name in sorted(self.predictions, key=self.error)
            ],
        }

    def verdict(self) -> Iterator[str]:
        name, guess = self.metric.name, self.guess
        if self.metric.levels:
            plain = "the product's commonest level" if guess == PRODUCT else "the commonest level"
            figures = f"on {self.tested_on} {self.shown(MODEL)} are wrong, against {self.shown(guess)} for {plain}"
        else:
            plain, spread = f"the {guess}", amount(self.score.spread, self.metric.unit)
            figures = (
                f"on {self.tested_on} the typical error is {self.shown(MODEL)}, against {self.shown(guess)} for "
                f"that guess; the results spread by {spread}"
            )
        winners = sorted((one for one in self.predictions if self.beats(one, guess)), key=self.error)
        if MODEL in winners:
            yield f"{name} is predicted better than by {plain}: {figures}."
        elif winners:
            yield f"The model predicts {name} no better than {plain}: {figures}."
        else:
            yield f"Nothing predicts {name} clearly better than {plain}: {figures}."
        if winners and winners[0] != MODEL and (MODEL not in winners or self.beats(winners[0], MODEL)):
            advice = {LINE: "try `using linear`", LSTM: f"`score` gives it as lstm_{name}"}[winners[0]]
            yield f"The {winners[0]} does better, at {self.shown(winners[0])}: {advice}."
        if self.score.declined:
            yield (
                f"That leaves out {self.score.declined:,} of the tested batches, whose product or gaps were new to "
                "their training batches; such a batch gets no prediction."
            )
