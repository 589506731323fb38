"""One router to a file. Each has a function `router`, which takes the catalogue."""
