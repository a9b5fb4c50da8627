"""The readers of file formats. Each turns a file into a `Grid`."""
