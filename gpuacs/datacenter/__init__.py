"""Data centres as arrays, and the topologies that make them."""
