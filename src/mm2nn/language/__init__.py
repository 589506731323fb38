"""Text to a checked manufacturing model."""
