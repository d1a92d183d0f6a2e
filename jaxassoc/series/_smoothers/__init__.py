"""Plain smoothers: a level, a trend and seasons, which need only a few samples."""
