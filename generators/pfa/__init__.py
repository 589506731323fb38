"""Prints a Predictor as PFA."""

from mm2nn.generators.pfa.document import render

__all__ = ["render"]
