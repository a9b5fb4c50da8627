"""Metric learners: scikit-learn transformers that learn a linear map."""
