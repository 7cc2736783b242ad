"""report.html, made from the files of a sweep or of a single run."""
