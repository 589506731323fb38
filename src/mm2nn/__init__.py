"""From a manufacturing process model and the plant's files to a validated, portable predictor."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mm2nn.building.command import Built, build, check, optimize
    from mm2nn.common.errors import InputError
    from mm2nn.comparing.command import Comparison, compare
    from mm2nn.drafting import init
    from mm2nn.editing.blocks.app import edit
    from mm2nn.estimators import Classifier, Regressor
    from mm2nn.knowledge.base import KnowledgeBase
    from mm2nn.knowledge.reuse import reuse
    from mm2nn.live.monitor import monitor
    from mm2nn.relearning.command import Learned, learn, rollback
    from mm2nn.relearning.gathering import gather_feedback
    from mm2nn.scoring import Model, load
    from mm2nn.scoring.any_result import score
    from mm2nn.scoring.diagnosis import Diagnosis, diagnose
    from mm2nn.service import serve
    from mm2nn.shipping.export import export
    from mm2nn.shipping.package import package
    from mm2nn.shipping.publish import publish
    from mm2nn.shipping.shrinking import shrink

__all__ = [
    "Built",
    "Classifier",
    "Comparison",
    "Diagnosis",
    "InputError",
    "KnowledgeBase",
    "Learned",
    "Model",
    "Regressor",
    "build",
    "check",
    "compare",
    "diagnose",
    "edit",
    "export",
    "gather_feedback",
    "init",
    "learn",
    "load",
    "monitor",
    "optimize",
    "package",
    "publish",
    "reuse",
    "rollback",
    "score",
    "serve",
    "shrink",
]

# Names load on first use, so that scoring never waits for the parser or the trainers.
_HOMES = {
    "Built": "building.command",
    "build": "building.command",
    "check": "building.command",
    "optimize": "building.command",
    "Comparison": "comparing.command",
    "compare": "comparing.command",
    "export": "shipping.export",
    "shrink": "shipping.shrinking",
    "Learned": "relearning",
    "learn": "relearning",
    "gather_feedback": "relearning.gathering",
    "rollback": "relearning",
    "InputError": "common.errors",
    "edit": "editing.blocks.app",
    "Classifier": "estimators",
    "Regressor": "estimators",
    "init": "drafting",
    "KnowledgeBase": "knowledge.base",
    "reuse": "knowledge.reuse",
    "package": "shipping.package",
    "publish": "shipping.publish",
    "Model": "scoring",
    "load": "scoring",
    "score": "scoring.any_result",
    "monitor": "live.monitor",
    "serve": "service",
    "Diagnosis": "scoring.diagnosis",
    "diagnose": "scoring.diagnosis",
}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
