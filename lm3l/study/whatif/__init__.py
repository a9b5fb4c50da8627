"""Predictions for new cases, and the reasons behind them."""
