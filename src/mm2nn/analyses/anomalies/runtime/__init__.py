"""The normal behaviour of a log, and the judgement of new samples."""
