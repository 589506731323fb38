"""Continual and transfer learning: networks that start from stored weights."""
