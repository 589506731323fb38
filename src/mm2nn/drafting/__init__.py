"""A table to a first model of it."""

from mm2nn.drafting.writing import init

__all__ = ["init"]
