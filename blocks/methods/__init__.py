"""The ways to simulate a circuit, and the choice among them."""
