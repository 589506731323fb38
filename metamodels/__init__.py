"""The Ecore meta-models."""
