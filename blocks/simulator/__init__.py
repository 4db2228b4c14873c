"""States, and what blocks do to them: gate by gate, or on the fused engine."""
