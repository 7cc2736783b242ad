"""What all readers share: files, documents, tables, numbers, dates and units."""
