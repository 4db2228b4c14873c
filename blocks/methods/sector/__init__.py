"""Simulating a circuit on its sector, which is the few basis states that it can reach.

`reach` finds the sector and the circuit's moves in it, `plan` writes the moves as tables, and `turns` runs those.
`observable` takes an expectation there, and `pool` runs a circuit that grows, as that of ADAPT-VQE does.
"""
