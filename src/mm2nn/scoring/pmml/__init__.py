"""Compiles a PMML document to a Predictor."""

from mm2nn.scoring.pmml.document import read

__all__ = ["read"]
