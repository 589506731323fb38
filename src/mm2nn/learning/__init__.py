"""The network interpreter and the other learners."""
