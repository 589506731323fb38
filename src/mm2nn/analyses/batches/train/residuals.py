"""Fits the detectors that model the sensors' courses: forecasts, and the LSTM autoencoder."""

from dataclasses import replace

import numpy as np

from mm2nn.analyses.batches.runtime.arima import ForecastDetector, Models, forecast_residuals
from mm2nn.analyses.batches.runtime.autoencoder import STEPS, AutoencoderDetector, shapes_of
from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.analyses.batches.runtime.residuals import ResidualDetector
from mm2nn.analyses.batches.train.arima import FEWEST_SAMPLES, fit_arima, median_course
from mm2nn.analyses.batches.train.autoencoder import scaling, train_autoencoders
from mm2nn.analyses.batches.train.detectors import FOLDS, MOST_FITTED, FittedDetector, fit_max_z_score
from mm2nn.analyses.batches.train.forecasts import sample_evenly, series_of
from mm2nn.analyses.batches.train.norms import fit_norms, members_of
from mm2nn.common.errors import InputError
from mm2nn.data.splits import interleaved_folds
from mm2nn.ir.columns import Numbers
from mm2nn.signals.features import BatchFeature

CHANCE = np.sqrt((np.pi / 2 - 1) / STEPS)  # how much the mean size of so many normal errors varies, as a share


def fit_forecasts(batches: BatchFeatures, rate: float, seed: int) -> FittedDetector:
    """A training batch is set against the usual course of the others. The few coefficients are shared."""
    layout, runs = batches.layout, sample_evenly(batches.runs(), len(batches.groups))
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
    found = {row: forecast_residuals(without.get(row, models), run, layout) for row, run in batches.runs()}
    unset = np.empty(0)
    misfits = np.array([found[row] for row in range(len(found))])
    return _calibrated(ForecastDetector(unset, unset, unset, models), misfits, batches, rate)


def fit_autoencoder(batches: BatchFeatures, rate: float, seed: int) -> FittedDetector:
    """Fits the LSTM autoencoder, and sets its limit from batches that it did not learn."""
    random, groups, unset = np.random.default_rng(seed), batches.groups, np.empty(0)
    members = members_of(groups)
    rows = np.concatenate([random.permutation(one)[: max(MOST_FITTED // len(members), 20)] for one in members])
    shapes = np.array([shapes_of(batches.series[row], len(batches.layout.phases)) for row in rows])
    usual, spread = scaling(shapes, groups[rows], len(members))
    detector = AutoencoderDetector(
        unset, unset, unset, usual, spread, train_autoencoders((shapes - usual[groups[rows]]) / spread, seed)
    )
    misfits = detector.misfits(batches)
    # A batch lies nearer to a median that it has a part in.
    for split in interleaved_folds(np.arange(len(rows)), FOLDS):
        without = replace(detector, usual=scaling(shapes[split.train], groups[rows[split.train]], len(members))[0])
        misfits[rows[split.test]] = without.misfits(batches.only(rows[split.test]))
    return _calibrated(detector, misfits, batches, rate, least_scale=CHANCE)


def _calibrated(
    detector: ResidualDetector, misfits: Numbers, batches: BatchFeatures, rate: float, least_scale: float = 0
) -> FittedDetector:
    """The misfits are features like any other: each has its band among the peers, and the farthest one counts."""
    features = [BatchFeature(str(at[1]), str(at), "misfit") for at in np.ndindex(misfits.shape[1:])]
    norms, deviations = fit_norms(misfits.reshape(len(misfits), -1), batches.groups, features, {})
    scales = norms.scales.clip(min=least_scale)
    deviations *= np.nan_to_num(norms.scales / scales)[batches.groups]
    found = fit_max_z_score(replace(batches, deviations=detector.telling(deviations)), rate, 0)
    return replace(found, detector=replace(detector, centres=norms.centres, scales=scales, freedom=norms.freedom))
