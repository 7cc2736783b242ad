"""From scenarios to results, in this process. Start at `simulate.py`."""
