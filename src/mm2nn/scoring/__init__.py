"""Readers of PMML and PFA, and scoring with what they read."""
