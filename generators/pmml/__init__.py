"""Prints a Predictor as PMML 4.4."""

from mm2nn.generators.pmml.document import render

__all__ = ["render"]
