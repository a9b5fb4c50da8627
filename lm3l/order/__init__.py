"""The order among rows: directions, class ranks, pair counts and clashes."""
