"""Ready-made circuits and Hamiltonians."""
