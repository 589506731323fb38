"""What normal batches are like: clusters, norms and detectors."""
