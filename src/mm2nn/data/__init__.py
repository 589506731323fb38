"""Files to typed tables, and splits of their rows."""
