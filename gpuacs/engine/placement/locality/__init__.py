"""`locality`: a request is planned whole, in as low a subtree of the network as can carry it."""
