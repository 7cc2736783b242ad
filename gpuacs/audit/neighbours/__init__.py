"""Checks of runs in which neighbours slow each other. They replay the tables, event by event."""
