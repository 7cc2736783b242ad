"""What all readers share: files, YAML and JSON documents, and units."""
