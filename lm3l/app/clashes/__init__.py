"""The parts of the Clashes page."""
