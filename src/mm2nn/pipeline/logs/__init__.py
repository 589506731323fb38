"""Soft sensors: the log, the fit with its history, and validation forward in time."""
