"""Text to a checked Ecore model."""

from mm2nn.language.model import candidate_inputs, declared_variables, folder, kind_of
from mm2nn.language.reading import CheckedModel, read_model

__all__ = ["CheckedModel", "candidate_inputs", "declared_variables", "folder", "kind_of", "read_model"]
