"""Printers of a Bayesian network."""
