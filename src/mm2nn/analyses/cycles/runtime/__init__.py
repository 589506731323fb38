"""Clusters of cycles, and the assignment of new cycles to them."""
