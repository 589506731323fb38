"""Learning what is normal in a log."""
