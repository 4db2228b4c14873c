"""From a Python function to a module, and from a module to results: the interfaces that users call."""
