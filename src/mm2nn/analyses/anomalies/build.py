"""Learns the baseline of a job, and gathers the files."""

import logging

from mm2nn.analyses.anomalies.job import AnomaliesJob
from mm2nn.analyses.anomalies.report.summarize import find_episodes, summarize
from mm2nn.analyses.anomalies.report.trend import trend_of
from mm2nn.analyses.anomalies.report.verdict import write_verdict
from mm2nn.analyses.anomalies.runtime.model import FILE
from mm2nn.analyses.anomalies.train.calibration import calibrate
from mm2nn.common.parallel import one_thread
from mm2nn.common.serialization import dumps
from mm2nn.common.text import counted
from mm2nn.reporting.rendering import bundle_script
from mm2nn.reporting.report import make_result
from mm2nn.results.result import Result

progress = logging.getLogger(__name__)


def build_result(job: AnomaliesJob) -> Result:
    """Learns and calibrates the baseline, and makes its report."""
    progress.info("%s: learning from %s", job.folder, counted(len(job.rows), "sample"))
    with one_thread():
        found = calibrate(job)
        summary = summarize(job, found, episodes := find_episodes(found))
    trend, files = trend_of(job, found, summary, episodes), {FILE: dumps(found.baseline)}
    return make_result(summary, write_verdict(summary), files, trend=trend, script=bundle_script("trend.js"))
