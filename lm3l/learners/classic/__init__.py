"""Supervised metric learners that ignore the order, under metric-learn's names."""
