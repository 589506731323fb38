"""What became of a model's predictions, kept beside its result for the service and for `learn`."""
