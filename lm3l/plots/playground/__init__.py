"""The Playground's figures."""
