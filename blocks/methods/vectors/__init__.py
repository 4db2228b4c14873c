"""What blocks do to a vector of amplitudes, as array code."""
