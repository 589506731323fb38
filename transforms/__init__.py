"""Model-to-model rules, one to a file."""
