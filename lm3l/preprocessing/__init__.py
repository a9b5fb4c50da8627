"""From a table to a data set: the schema, proposals, encoding and samples."""
