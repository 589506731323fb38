"""Fits the detectors that model the sensors' courses: forecasts, and the LSTM autoencoder."""

from dataclasses import replace

import numpy as np

from mm2nn.analyses.batches.runtime.arima import ForecastDetector, Models, forecast_residuals
from mm2nn.analyses.batches.runtime.autoencoder import STEPS, AutoencoderDetector, shapes_of
from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.analyses.batches.runtime.residuals import ResidualDetector
from mm2nn.analyses.batches.train.arima import FEWEST_SAMPLES, fit_arima, median_course
from mm2nn.analyses.batches.train.autoencoder import scaling, train_autoencoders
from mm2nn.analyses.batches.train.detectors import FOLDS, MOST_FITTED, FittedDetector, limits
from mm2nn.analyses.batches.train.forecasts import sample_evenly, series_of
from mm2nn.analyses.batches.train.norms import fit_norms
from mm2nn.common.errors import InputError
from mm2nn.data.splits import interleaved_folds
from mm2nn.ir.columns import Numbers
from mm2nn.signals.features import BatchFeature

CHANCE = np.sqrt((np.pi / 2 - 1) / STEPS)  # how much the mean size of so many normal errors varies, as a share


def forecast(evidence: BatchFeatures, rate: float, seed: int) -> FittedDetector:
    """A training batch is set against the usual course of the others. The few coefficients are shared."""
    layout, runs = evidence.layout, sample_evenly(evidence.runs(), len(evidence.groups))
    series = series_of(list(runs.values()), layout)
    models = {place: model for place, each in series.items() if (model := fit_arima(each))}
    if not models:
        raise InputError(
            f"`detector forecast` needs a signal that varies, in phases of {FEWEST_SAMPLES} samples or more"
        )
    rows, without = np.array(list(runs)), dict[int, Models]()
    for split in interleaved_folds(np.arange(len(rows)), FOLDS):
        others = series_of([runs[row] for row in rows[split.train].tolist()], layout)
        refitted = {
            place: replace(model, course=median_course(others[place], len(model.course)) or model.course)
            for place, model in models.items()
        }
        without |= dict.fromkeys(rows[split.test].tolist(), refitted)
    found = {row: forecast_residuals(without.get(row, models), run, layout) for row, run in evidence.runs()}
    unset = np.empty(0)
    misfits = np.array([found[row] for row in range(len(found))])
    return _calibrated(ForecastDetector(unset, unset, unset, models), misfits, evidence, rate)


def lstm(evidence: BatchFeatures, rate: float, seed: int) -> FittedDetector:
    """Fits the LSTM autoencoder, and sets its limit from batches that it did not learn."""
    random, groups, unset = np.random.default_rng(seed), evidence.groups, np.empty(0)
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    rows = np.concatenate([random.permutation(one)[: max(MOST_FITTED // len(members), 20)] for one in members])
    shapes = np.array([shapes_of(evidence.series[row], len(evidence.layout.phases)) for row in rows])
    usual, spread = scaling(shapes, groups[rows], len(members))
    detector = AutoencoderDetector(
        unset, unset, unset, usual, spread, train_autoencoders((shapes - usual[groups[rows]]) / spread, seed)
    )
    misfits = detector.misfits(evidence)
    for split in interleaved_folds(
        np.arange(len(rows)), FOLDS
    ):  # a batch lies nearer to a median that it has a part in
        without = replace(detector, usual=scaling(shapes[split.train], groups[rows[split.train]], len(members))[0])
        misfits[rows[split.test]] = without.misfits(evidence.only(rows[split.test]))
    return _calibrated(detector, misfits, evidence, rate, least_scale=CHANCE)


def _calibrated(
    detector: ResidualDetector, misfits: Numbers, evidence: BatchFeatures, rate: float, least_scale: float = 0
) -> FittedDetector:
    """The misfits are features like any other: each has its band among the peers, and the farthest one counts."""
    misfits = misfits.reshape(len(misfits), -1)
    norms, deviations = fit_norms(
        misfits, evidence.groups, [BatchFeature(str(at), "", "misfit") for at in range(misfits[0].size)], {}
    )
    scales = norms.scales.clip(min=least_scale)
    deviations *= np.nan_to_num(norms.scales / scales)[evidence.groups]
    found = limits(replace(evidence, deviations=detector.telling(deviations)), rate, 0)
    return replace(found, detector=replace(detector, centres=norms.centres, scales=scales, freedom=norms.freedom))
