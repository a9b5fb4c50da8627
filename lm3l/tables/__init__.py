"""From a file to a table, and with a schema on to arrays."""
