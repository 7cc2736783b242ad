"""Users' own placements and queue orders, from their functions to source that runs anywhere."""
