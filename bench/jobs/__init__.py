"""Each module here registers its sections with `@speed` or `@report`."""
