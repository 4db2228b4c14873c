"""The fused engine: a circuit becomes tables, and one reversible loop runs over them.

`nodes` prepares the gates, `schedule` packs them into steps, `products` multiplies out each step's matrix, and `sweep`
applies the steps with the index maps of `gathers`. `planner` chooses between schedules, and `exchanges` fits them to a
split state. For a circuit that reaches few basis states, `sector` finds those and `moves` runs it there.
"""
