"""A table with all the work on it, and its file."""
