"""Circuit passes, one to a file. In a trace they run on each circuit before it is lowered."""
