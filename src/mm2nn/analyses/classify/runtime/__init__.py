"""Classes of windows of signals, at run time."""
