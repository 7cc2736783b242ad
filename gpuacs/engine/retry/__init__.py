"""Placing a request again when its links cannot be routed between the servers first chosen."""
