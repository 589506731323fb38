"""Learning from windows of signals."""
