"""The records that a `World` is made of."""
