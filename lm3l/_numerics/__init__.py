"""Numerical building blocks that know nothing of classes or order."""
