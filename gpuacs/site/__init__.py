"""Working out the rules of a site, from its own files or from its log."""
