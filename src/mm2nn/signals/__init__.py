"""Windows, segmentation and features of time series."""
