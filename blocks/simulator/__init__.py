"""States, what circuits do to them, and what can be read from them."""
