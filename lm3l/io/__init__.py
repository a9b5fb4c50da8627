"""From bytes to a table, and files that users take away."""
