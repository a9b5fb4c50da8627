"""Errors, text, limits, progress and parameters, which every other package uses."""
