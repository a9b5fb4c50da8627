"""The cheapest changes that bring a case to a wanted class."""
