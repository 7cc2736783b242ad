"""Paths for links, and the reservations of elastic jobs' virtual clusters."""
