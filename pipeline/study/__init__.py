"""A study: its variants, its grid and what it asks of the report."""
