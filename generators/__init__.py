"""Model-to-text: PMML, PFA, the portable exports, and programs for the browser."""
