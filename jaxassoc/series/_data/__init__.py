"""Users' recordings, with their names, times and units."""
