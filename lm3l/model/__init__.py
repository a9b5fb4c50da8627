"""A fitted model, and the cases that are put to it."""
