"""What a traced function reads from outside: its globals, its closure, and NumPy itself."""
