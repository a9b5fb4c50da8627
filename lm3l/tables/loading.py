"""Kept for pickles that name it."""

from lm3l.data.loading import LoadedTable, load_table

__all__ = ["LoadedTable", "load_table"]
