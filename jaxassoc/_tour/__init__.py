"""The tour that `python -m jaxassoc` gives. Each module has a `show` function."""
