"""Clustering the shapes of cycles."""
