"""Trains and validates the models of each lab result, and gathers their facts, files and figures."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

import pandas as pd
from markupsafe import Markup

from mm2nn.analyses.batches.quality.figures import draw_lab_result
from mm2nn.analyses.batches.quality.leaderboard import LINE, LSTM, MODEL, Leaderboard
from mm2nn.analyses.batches.quality.lstm import Recurrent
from mm2nn.analyses.batches.quality.problems import Lab, LabProblem, pose_problem
from mm2nn.analyses.batches.runtime.lstm import BatchSequence
from mm2nn.analyses.batches.runtime.quality import LSTM_FILE, SequenceEncoder
from mm2nn.analyses.batches.summary import LabInterval, LabResult, LabScores
from mm2nn.common.errors import InputError
from mm2nn.common.serialization import dumps
from mm2nn.generators import pfa, pmml
from mm2nn.ir.predictor import Metric
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.importance import importance
from mm2nn.pipeline.safeguards import disclosures
from mm2nn.pipeline.schemes import Scheme
from mm2nn.pipeline.validation import Validation, fit_and_validate
from mm2nn.results.result import Content
from mm2nn.results.summary import TraceLine

progress = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class PhaseSnapshot:
    """All that is known of the batches when a phase first ends in them, or when they are over."""

    phase: str | None
    features: pd.DataFrame  # of the batches that got so far, by number
    courses: Mapping[int, BatchSequence]  # likewise, if the LSTM is asked for


@dataclass(frozen=True, eq=False)
class LabModel:
    """The validated model of one lab result at one point of the batch."""

    snapshot: PhaseSnapshot
    posed: LabProblem
    fitted: Fit
    validation: Validation


@dataclass(frozen=True, eq=False)
class QualityAssessment:
    """What the lab results add to the summary, the files and the report."""

    facts: list[LabResult] = field(default_factory=list)  # by lab result
    files: dict[str, Content] = field(default_factory=dict)
    figures: dict[str, Markup] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    @property
    def headlines(self) -> list[str]:
        return [*(one.verdict[0] for one in self.facts), *self.remarks]


def assess(lab: Lab, end: PhaseSnapshot, early: Sequence[PhaseSnapshot], courses: SequenceEncoder) -> QualityAssessment:
    """A lab result that can't be learned does not cost the review of the batches."""
    finals, recurrent, quality = [], None, QualityAssessment()
    for metric in lab.metrics:
        try:
            finals.append(_train(lab, metric, end))
        except InputError as error:
            quality.remarks.append(f"{metric.name} is not predicted: {error}.")
    if schemes := {one.validation.leading.scheme for one in finals if end.courses and one.validation.interval}:
        progress.info("training the LSTM on all batches, and on each validation fold")
        recurrent = Recurrent.train(lab, end.courses, len(courses.layout.phases), schemes)
        quality.files[LSTM_FILE] = dumps((recurrent.names, courses, recurrent.final))
    for final in finals:
        metric, earlier = final.fitted.task.metric, []
        for snapshot in early:
            with suppress(InputError):  # too few batches have this phase
                earlier.append(_train(lab, metric, snapshot, final.validation.leading.scheme))
        _add(quality, lab, final, earlier, recurrent)
    return quality


def _train(lab: Lab, metric: Metric, snapshot: PhaseSnapshot, scheme: Scheme | None = None) -> LabModel:
    found = pose_problem(lab, metric, snapshot.features)
    schemes = {one: splits for one, splits in found.problem.schemes.items() if scheme in (None, one)}
    if not schemes:
        raise InputError(f"{metric.name} can't be validated: too few batches have it")
    return LabModel(snapshot, found, *fit_and_validate(found.problem.task, found.problem.rows, schemes))


def _add(
    quality: QualityAssessment, lab: Lab, final: LabModel, earlier: Sequence[LabModel], recurrent: Recurrent | None
) -> None:
    metric, predictor = final.fitted.task.metric, final.fitted.predictor
    boards = [_leaderboard(lab, one, recurrent) for one in (*earlier, final)]
    board, table = boards[-1], final.posed.problem.rows.table
    files = [*(f"{metric.name}.early-{k}.pmml" for k in range(1, len(boards))), f"{metric.name}.pmml"]
    for name, one in zip(files, (*earlier, final), strict=True):
        quality.files[name] = pmml.render(one.fitted.predictor, pmml.examples_of(one.posed.problem.rows.table))
    quality.files[f"{metric.name}.pfa"] = pfa.render(predictor)
    quality.remarks.extend(disclosures([one.fitted for one in (*earlier, final)], "batches"))

    early = {str(one.snapshot.phase): own for one, own in zip(earlier, boards, strict=False)}
    labels = {one.name: one.column for one in predictor.program.fields}
    interval = final.validation.interval
    quality.facts.append(
        LabResult(
            **board.facts(),
            metric=metric.name,
            unit=metric.unit,
            levels=list(metric.levels),
            family=lab.family if labels else "mean",
            file=files[-1],
            verdict=[*board.verdict(), *_drift(final.validation), *_in_time(early, board)],
            interval=LabInterval(
                half_widths=list(interval.half_widths), coverage=final.validation.coverage(final.validation.leading)
            )
            if interval
            else None,
            importance=importance(predictor, table, labels, lab.seed),
            early=[
                LabScores(phase=phase, file=name, **own.facts())
                for (phase, own), name in zip(early.items(), files, strict=False)
            ],
            trace=[TraceLine(**asdict(replace(one, table=()))) for one in final.fitted.trace if not one.removed],
        )
    )
    if not metric.levels:
        errors = {f"after {phase}": own for phase, own in early.items()} | {"at the end": board}
        lines = {name: [own.error(name) for own in errors.values()] for name in board.predictions if name != LINE}
        measured, predicted = board.score.measured[:, 0], board.predictions[MODEL][:, 0]
        quality.figures[metric.name] = draw_lab_result(metric, measured, predicted, list(errors), lines)


def _leaderboard(lab: Lab, learned: LabModel, recurrent: Recurrent | None) -> Leaderboard:
    score = learned.validation.leading
    others = {LINE: score.linear}
    if recurrent and not score.is_category:
        others[LSTM] = recurrent.held_out(learned.posed, score, learned.snapshot.courses)
    return Leaderboard.of(lab, learned.posed, score, others)


def _drift(validation: Validation) -> list[str]:
    if validation.leading is validation.planned:
        return []
    return [
        "Shuffled batches would flatter it, since neighbours resemble each other. "
        "Say `order by` or `group by` in the data block to train for new batches."
    ]


def _in_time(early: Mapping[str, Leaderboard], board: Leaderboard) -> list[str]:
    if not early or not board.beats(MODEL, board.guess):
        return []
    for phase, own in early.items():
        if own.beats(MODEL, own.guess):
            return [f"It can first be told when phase {phase} ends, with an error of {own.shown(MODEL)}."]
    return ["It can't be told before the last phase."]
