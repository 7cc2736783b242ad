"""Virtualization: tenants' nodes on a provider's hosts, and the moves that relieve a host."""
