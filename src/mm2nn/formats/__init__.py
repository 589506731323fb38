"""Readers of PMML and PFA, with the operators that only they need."""
