"""What shapes the cycles take, and whether those are real, in the engineer's words."""

from collections.abc import Iterator, Mapping
from typing import Any

from mm2nn.analyses.cycles.job import CyclesJob
from mm2nn.common.text import amount, counted, listed
from mm2nn.reporting.report import KeyFigure, verdict_facts
from mm2nn.results.sharing import FEWEST_AVERAGED

RARE = 0.03
AGREE = 0.7  # the adjusted Rand index


def verdict(job: CyclesJob, facts: Mapping[str, Any]) -> dict[str, Any]:
    grade = "good" if facts["agreement"] >= AGREE and not facts["follows"] else "rough"
    return verdict_facts(grade, _told(job, facts), _key_figures(facts))


def _key_figures(facts: Mapping[str, Any]) -> Iterator[KeyFigure]:
    clusters, periods = facts["clusters"], [file["period [s]"] for file in facts["recordings"]]
    yield KeyFigure("Cycles", f"{facts['cycles']:,}", f"and {facts['aborted']:,} aborted" * bool(periods))
    rarest = f"the rarest is {min(one['share'] for one in clusters):.1%} of all"
    yield KeyFigure("Shapes", str(len(clusters)), rarest * (len(clusters) > 1))
    if periods:
        ends = " to ".join(dict.fromkeys(map(amount, (min(periods), max(periods)))))
        yield KeyFigure("Period", f"{ends} s", "from start to start")
    if len(clusters) > 1:
        yield KeyFigure("Two methods agree", f"{facts['agreement']:.2f}", "1 is fully, 0 is by chance")


def _told(job: CyclesJob, facts: Mapping[str, Any]) -> Iterator[str]:
    clusters = facts["clusters"]
    shapes = "all have one shape" if len(clusters) == 1 else f"take {len(clusters)} shapes"
    rare = [f"{one['name']} ({one['share']:.1%})" for one in clusters if one["share"] < RARE]
    if rare:
        shapes += f", {len(rare)} of them rare" if len(rare) > 2 else f"; rare among them: shape {listed(rare)}"
    yield f"The {counted(facts['cycles'], 'cycle')} {shapes}."
    for name, share in facts["follows"].items():
        name = "the file" if name == "file" else name
        yield f"The shapes follow {name} (it explains {share:.0%}); they may show that, and not the machine's health."
    if len(clusters) == 1:
        yield "No other shape stands clearly apart, though a gradual change would not show here."
    elif facts["agreement"] >= AGREE:
        yield "Two unlike methods sort the cycles alike. Which shapes are bad is for you to say."
    else:
        yield "Two unlike methods sort the cycles differently, so the borders between the shapes are uncertain."
    if job.clusters and job.clusters != facts["suggested_clusters"]:
        yield f"The model asks for {job.clusters} clusters; the data suggests {facts['suggested_clusters']}."
    if erratic := sum(file["erratic stretches"] for file in facts["recordings"]):
        yield f"Set aside as no cycle, as a jam would be: {counted(erratic, 'erratic stretch')}."
    if lost := [one.name for one in job.names if all(one.name != cluster["name"] for cluster in clusters)]:
        yield f"No cluster has the shape of {listed(lost)} any more, so nothing warns of it."
    if few := [one["name"] for one in clusters if one["cycles"] < FEWEST_AVERAGED]:
        yield f"Only one or two cycles have shape {listed(few, 'or')}, so the model's files show those cycles."
