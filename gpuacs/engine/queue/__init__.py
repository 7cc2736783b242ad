"""The waiting requests: their order, and an index for finding those that may fit."""
