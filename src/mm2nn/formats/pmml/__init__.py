"""Compiles a PMML document to a Predictor."""

from mm2nn.formats.pmml.document import read, read_bytes

__all__ = ["read", "read_bytes"]
