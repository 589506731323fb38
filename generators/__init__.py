"""Model-to-text: PMML, PFA and reports."""
