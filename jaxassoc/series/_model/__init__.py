"""A fitted model, and how it runs."""
