"""The summary, verdict and figures of a result of `optimize`."""
