"""Expressions, diagnostics, the Predictor and its evaluator."""
