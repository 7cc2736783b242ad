"""What comes before the event loop. Start at `requests.py`."""
