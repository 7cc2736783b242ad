"""What comes after the event loop: reducing a run to one row of totals. Start at `totals.py`."""
