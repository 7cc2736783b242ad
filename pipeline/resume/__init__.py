"""What lets a sweep stop at any moment and go on later."""
