"""`check` and `build`: from a model file to result folders."""
