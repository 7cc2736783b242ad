"""An audit of a result from its files alone. It shares no code with what made them."""
