"""Kept for pickles that name it."""

from lm3l.core.errors import FitWarning, InputError

__all__ = ["FitWarning", "InputError"]
