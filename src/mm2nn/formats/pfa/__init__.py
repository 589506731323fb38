"""Loads the kind of PFA that mm2nn writes into a Predictor."""

from mm2nn.formats.pfa.document import read

__all__ = ["read"]
