"""One folder for each statement of the language."""
