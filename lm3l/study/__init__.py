"""A table, its schema and its runs: what the dashboard and the command line both work on."""
