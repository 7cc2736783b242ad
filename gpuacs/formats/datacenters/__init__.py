"""A module for each format, with the two functions of `formats.Reader`."""
