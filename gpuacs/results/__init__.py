"""The results of a finished run: its metrics, its tables and its files."""
