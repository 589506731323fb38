"""`build --reuse`: carries out the suggested route, and holds it against training from scratch on the same folds."""

import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from mm2nn.analyses.registry import Analysis, Job
from mm2nn.building import command
from mm2nn.building.archive import Archive
from mm2nn.building.command import Builds, Built
from mm2nn.common.errors import InputError
from mm2nn.common.parallel import on_cluster
from mm2nn.common.text import amount, counted
from mm2nn.data.frames import Data
from mm2nn.knowledge.base import KnowledgeBase
from mm2nn.knowledge.ranking import WITH_WEIGHTS, Advice, Route, Suggestion, label_of
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.continual.warm_start import Comparison, NotReusable, Reuser, WarmStart
from mm2nn.reporting.report import render_result
from mm2nn.results.folder import CHECKPOINT
from mm2nn.results.result import Result
from mm2nn.results.summary import ReuseOutcome, Summary

SEEN = "it has seen {} of these very rows, so they can't test it; to add new rows to it, use `mm2nn learn`"
WITH_STORED = "Retraining takes the stored model's rows with yours, and is tested on yours alone."
WITHOUT_STORED = "The stored model keeps no rows that fit yours, so retraining takes only yours."
MOST_TRIED, MOST_KIN, FEW_TESTED = 20, 4, 200
TIE = 0.01  # within this share, the model that has also learned from the stored data is the safer one

progress = logging.getLogger(__name__)


def reuse(
    model: Path | str,
    output: Path | str,
    data: Data | None = None,
    seed: int = 0,
    *,
    base: KnowledgeBase | None = None,
    scheduler: str | None = None,
) -> Builds:
    """As `build`, but each statement is also built from the stored model that suits it best. The better is kept."""
    with on_cluster(scheduler):
        return Builds(iter_builds(model, output, data, seed, base))


def iter_builds(
    model: Path | str, output: Path | str, data: Data | None, seed: int, base: KnowledgeBase | None = None
) -> Iterator[Built]:
    """As `reuse`, but yields each result once it is written."""
    base = base or KnowledgeBase()
    advice = base.suggest(model, data)
    return command.builds(
        model, output, data, seed, lambda analysis, job: _train(analysis, job, advice[job.folder], base)
    )


def follow_route(
    reuser: Reuser[Any, Any], one: Suggestion, stored: Path, summary: Summary, kin: Iterable[WarmStart] = ()
) -> tuple[Route, Any]:
    """The route that was taken, and its job. Where the weights don't fit the job, their pipeline is taken."""
    if summary.data_sha256 == reuser.digest:
        raise NotReusable(SEEN.format("all"))
    if CHECKPOINT in summary.files:
        fitted = reuser.like(stored)
        if (start := _read_start(one, stored, fitted.table)) and one.route in WITH_WEIGHTS:
            if start.corrects(len(fitted.table)):
                start = replace(start, kin=tuple(islice((other for other in kin if other.can_teach(start)), MOST_KIN)))
            if job := fitted.with_start(start, summary):
                return one.route, job
    route = {Route.CONTINUAL: Route.RETRAINING, Route.TRANSFER: Route.PIPELINE}.get(one.route, one.route)
    return route, reuser.with_pipeline(summary, search=route is Route.PIPELINE)


def _read_start(one: Suggestion, stored: Path, table: pd.DataFrame) -> WarmStart | None:
    """A stored network, if it can read the table. Raises NotReusable if it has learned any of those rows."""
    memory = Checkpoint.read((stored / CHECKPOINT).read_bytes())
    start = WarmStart(memory, label_of(one.entry), one.route is Route.CONTINUAL)
    if start.lacks(table):
        return None
    if seen := start.count_seen(table):
        raise NotReusable(SEEN.format(f"{seen:,}"))
    return start


def _find_kin(reuser: Reuser[Any, Any], ranked: Iterable[Suggestion], base: KnowledgeBase) -> Iterator[WarmStart]:
    """The networks among these that could be transferred too."""
    for one in (one for one in ranked if one.route is Route.TRANSFER and not one.is_poor):
        with base.restored(one.entry.id) as stored, suppress(NotReusable):
            if start := _read_start(one, stored, reuser.table):
                yield start


def _train(analysis: Analysis[Any, Any], job: Job, advice: Advice, base: KnowledgeBase) -> Result:
    lines, reuser = list[str](), analysis.reuser(job)
    if not reuser or not reuser.is_open:
        reason = "only a network is reused, and only where the statement leaves it open"
        return _with_outcome(analysis.train(job), ReuseOutcome(route=None), [f"Built as written: {reason}."])
    for place, one in enumerate(ranked := advice.ranked[:MOST_TRIED]):
        kin = _find_kin(reuser, ranked[place + 1 :], base)
        with base.restored(one.entry.id) as stored:
            try:
                route, reusing = follow_route(reuser, one, stored, summary := Summary.read(stored), kin)
            except NotReusable as reason:
                lines.append(f"Passed over {label_of(one.entry)}: {reason}.")
                continue
            archive = Archive.read(stored, summary) if route is Route.RETRAINING else None
        both = reuser.with_earlier_rows(reusing, archive.dataset) if archive else None
        if route is Route.RETRAINING:
            lines.append(WITH_STORED if both else WITHOUT_STORED)
        progress.info("%s: reusing %s by %s", job.folder, label_of(one.entry), route)
        reused = replace(analysis.train(both or reusing), inherited=archive.dataset if archive and both else None)
        progress.info("%s: trying a model from scratch, if the data is enough for one", job.folder)
        try:
            return _keep_better(reuser, reused, analysis.train(job), one, route, lines)
        except InputError:
            lines.append(f"Reused {label_of(one.entry)} by {route}. The data is too little for a model from scratch.")
            return _with_outcome(reused, ReuseOutcome(route=route, model=one.entry.id, kept="reused"), lines)
    lines = [*lines, "So this was trained from scratch."] if advice.ranked else list(advice.explain(3))
    try:
        return _with_outcome(analysis.train(job), ReuseOutcome(route=Route.TEMPLATE), lines)
    except InputError as error:
        raise InputError(*error.faults, *lines[: len(lines) - bool(advice.ranked)]) from None


def _keep_better(
    reuser: Reuser[Any, Any], reused: Result, scratch: Result, one: Suggestion, route: Route, lines: list[str]
) -> Result:
    measure, ours, theirs, *_ = compared = reuser.figures(reused.summary, scratch.summary)
    is_tie = route in WITH_WEIGHTS and math.isclose(ours, theirs, rel_tol=TIE)
    better = is_tie or (ours > theirs if measure == "macro_f1" else ours < theirs)
    words, unit = ("mean F1", "") if measure == "macro_f1" else ("typical error", scratch.summary.unit)
    lines += [
        f"{'Reused' if better else 'Tried reusing'} {label_of(one.entry)} by {route}. On the same held-out data, "
        f"the {words} is {amount(ours, unit)} with reuse and {amount(theirs, unit)} from scratch.",
        "That is a tie, so the reused model is kept: it has learned from more data."
        if is_tie
        else f"The {'reused model' if better else 'model from scratch'} is kept. Since those figures chose it, "
        "its own flatters it slightly where the two are close.",
        *_doubts(compared, claims_gain=better and not is_tie),
    ]
    outcome = ReuseOutcome(route=route, model=one.entry.id, measure=measure, reused=ours, scratch=theirs)
    outcome.kept = "reused" if better else "scratch"
    return _with_outcome(reused if better else scratch, outcome, lines)


def _doubts(compared: Comparison, *, claims_gain: bool) -> Iterator[str]:
    """The margin is two standard errors of an RMSE of normal errors. Heavier tails widen it."""
    if compared.tested >= FEW_TESTED:
        return
    margin = f"off by {math.sqrt(2 / compared.tested):.0%} or more" if compared.measure == "rmse" else "far off"
    yield f"Only {counted(compared.tested, compared.noun)} tested this, so either figure may be {margin}."
    if claims_gain:
        yield (
            "The test also keeps a part of the data from both, which a model from scratch misses more. "
            "So on new data the gain may be much smaller, or none."
        )


def _with_outcome(result: Result, outcome: ReuseOutcome, lines: list[str]) -> Result:
    outcome.verdict = "\n".join(lines)
    result.summary.reuse = outcome
    return replace(render_result(result.summary, result.files, result.shown), inherited=result.inherited)
