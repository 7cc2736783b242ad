"""A pass tries requests in queue order. A dispatch policy says what follows when one fails."""
