"""A user's own placement: a function that scores a server for a pod, compiled into the scan."""
