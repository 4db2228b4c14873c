"""OpenQASM 3 as its specification defines it, from the reference parser's syntax tree to a Qiskit circuit.

The classical part of a program runs as it is read, so loops unroll and gates expand. What is left is a list of steps.
The modules need the `openqasm3` package, so they are imported only when a program is read.
"""
