"""Choosing the path of a link: one file for each kind of network, behind `paths`."""
