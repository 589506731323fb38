"""Feed-forward networks: their structure, trainers and interpreter."""
