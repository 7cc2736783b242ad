"""Choosing servers: the filter, the placements that score, and the retry. Start at `attempt`."""
