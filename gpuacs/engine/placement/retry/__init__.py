"""Placing a request again when the servers that its first pods took were a bad choice."""
