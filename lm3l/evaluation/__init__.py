"""Cross-validation and scores."""
