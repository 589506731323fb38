"""Trains the models that an optimisation needs, and searches on them."""
