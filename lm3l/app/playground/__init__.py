"""The pieces of the Playground page."""
