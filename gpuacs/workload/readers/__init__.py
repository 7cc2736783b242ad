"""A module for each format, with the two functions of `reading.Reader`. `formats` lists them."""
