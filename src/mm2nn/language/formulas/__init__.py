"""Expressions of the model to core expression trees, with their types and units checked on the way."""
