"""Predicts the lab's results from a batch's features, at its end and at the end of each phase."""
