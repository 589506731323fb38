"""The summary, verdict and trend of a result of `anomalies`."""
