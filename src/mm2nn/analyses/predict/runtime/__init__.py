"""Predictions on samples as they come."""
