"""Rules, sizing and training as one fit, and validation around it."""
