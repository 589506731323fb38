"""Learning from logs: dead times and time constants, distributed lags, and correction by the lab."""
