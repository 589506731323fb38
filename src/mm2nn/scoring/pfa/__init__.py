"""Loads the kind of PFA that mm2nn writes into a Predictor."""
