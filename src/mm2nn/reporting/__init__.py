"""What all reports and pages share: the base templates, the style of charts, and the profiler."""
