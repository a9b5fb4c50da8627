"""Monotonic metric learning in two dimensions."""
