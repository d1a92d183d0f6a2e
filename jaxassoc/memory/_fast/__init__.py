"""What makes recall fast. Each part stands in front of one of `memory._equations`."""
