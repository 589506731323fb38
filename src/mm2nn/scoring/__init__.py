"""Loading an exported model and scoring new data with it."""

from mm2nn.scoring.model import Model, load

__all__ = ["Model", "load"]
