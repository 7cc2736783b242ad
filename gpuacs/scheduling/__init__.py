"""Running a dispatch that is written in plain Python."""
