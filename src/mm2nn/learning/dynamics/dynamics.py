"""What a fit has found out about the signals of a log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.learning.dynamics.correction import Reports
from mm2nn.learning.dynamics.course import Course, Log, Sensor
from mm2nn.learning.dynamics.identification import Response
from mm2nn.learning.dynamics.search import Term

MOST_REFITTED = 2


@dataclass(frozen=True, eq=False)
class Dynamics:
    """The signals that stay, the strongest first, and the terms that were made of them."""

    log: Log  # as far as the fit may see it
    sensors: Mapping[str, Sensor]
    responses: Mapping[str, Response]
    reach: int  # the longest delay or time constant that the log can show, in ticks
    terms: Mapping[str, Term] = field(default_factory=dict)  # by name

    @property
    def main_terms(self) -> dict[str, Term]:
        return {name: (name, response.tap) for name, response in self.responses.items()}

    @property
    def leading(self) -> dict[str, Term]:
        """By name, the main terms of the strongest signals. The lab may refit their gains."""
        return {self.name_of(term): term for term in list(self.main_terms.values())[:MOST_REFITTED]}

    def only(self, signals: Sequence[str]) -> "Dynamics":
        sensors = {name: self.sensors[name] for name in signals}
        return replace(self, sensors=sensors, responses={name: self.responses[name] for name in signals})

    def reports(self, log: Log, rows: Indices, measured: Numbers, estimates: Numbers) -> Reports:
        """Of the rows that have an estimate. That is the first regressor, and the leading terms are the others."""
        known = ~np.isnan(estimates)
        rows, measured, estimates = rows[known], measured[known], estimates[known]
        terms = (Course(self.sensors[name], log, rows).terms([tap]) for name, tap in self.leading.values())
        return Reports(log.clock[rows], measured - estimates, np.vstack([estimates, *terms]))

    def courses(self, rows: Indices) -> dict[str, Course]:
        return {name: Course(sensor, self.log, rows) for name, sensor in self.sensors.items()}

    def name_of(self, term: Term) -> str:
        """As in: reflux_delay_14min_lag_2p5min. It is the term's name in the exports that hold no history."""
        (signal, tap), period = term, self.log.period
        unit, size = next((pair for pair in (("h", 3600), ("min", 60)) if period >= pair[1]), ("s", 1))
        delay, lag = (
            f"{ticks * period / size:.7g}{unit}".replace(".", "p") for ticks in (tap.delay, tap.time_constant)
        )
        return f"{signal}_delay_{delay}_lag_{lag}"
