"""Work and rate, and the sources of slowdown. Start at `sources`."""
