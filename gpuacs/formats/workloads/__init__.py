"""A module or package for each format, with the two functions of `reading.Reader`."""
