"""Fitting a model, and the cases that are put to it."""
