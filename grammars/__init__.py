"""The textX grammar."""
