"""A discrete Bayesian network whose edges follow the flows."""
