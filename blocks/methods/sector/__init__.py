"""Simulating a circuit on the few basis states that it can reach."""
