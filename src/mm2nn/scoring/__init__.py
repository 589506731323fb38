"""Loading an exported model and scoring new data with it."""

from mm2nn.scoring.loading import load
from mm2nn.scoring.model import Model

__all__ = ["Model", "load"]
