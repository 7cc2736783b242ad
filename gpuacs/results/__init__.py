"""What a finished run tells: its metrics, its tables and its files."""
