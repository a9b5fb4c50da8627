"""Kept for pickles that name it."""
