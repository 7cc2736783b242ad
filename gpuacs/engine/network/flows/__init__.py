"""Links that share each direction of a cable max-min fairly."""
