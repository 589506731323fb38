"""Designed experiments: their factors and terms, the choice among those, and least squares with its ANOVA."""
