"""Faster ways to filter whole signals. Each gives what `fir/_equations.py` does."""
