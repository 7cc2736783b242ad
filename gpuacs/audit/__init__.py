"""Checking a result from its files alone, sharing no code with the engine. Start at `checks`."""
