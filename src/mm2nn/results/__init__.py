"""Result folders: the summary, how they are written, their versions, and which files may leave them."""
