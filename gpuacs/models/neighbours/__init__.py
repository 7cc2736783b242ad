"""Neighbours that slow each other: by interference, or on a host that is oversubscribed.

The core's world is part of this one, and keeps the queue, the resources and the network. Under
virtualization its servers are the tenants' nodes.
"""
