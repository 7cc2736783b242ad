"""The checks that a result of elastic jobs gets in place of, or beside, the usual ones."""
