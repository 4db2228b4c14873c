"""The `hlo-tracer` command."""
