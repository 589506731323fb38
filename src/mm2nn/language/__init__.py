"""Text to a checked Ecore model."""

from mm2nn.language.loader import CheckedModel, read_model
from mm2nn.language.model import candidate_inputs, declared_variables, folder, kind_of

__all__ = ["CheckedModel", "candidate_inputs", "declared_variables", "folder", "kind_of", "read_model"]
