"""LM3L fits as the pages and commands ask for them, and their cost."""
