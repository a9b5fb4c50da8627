"""The Playground's scenes and lessons, as numbers and sentences."""
