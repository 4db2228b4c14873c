"""Traced code with a structure of its own: outlined functions, branches and loops."""
