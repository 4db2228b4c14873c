"""The fused engine: a circuit becomes tables, and one reversible loop runs over them.

1. `nodes` prepares the gates, and `schedule` packs them into steps. `exchanges` fits those to a split state.
2. `planner` tries several schedules, and keeps the one that `costs` favours.
3. `stretches` has `products` multiply out each step's matrix, and `phases` sum up its diagonal gates. `opening` makes
   the first state, and `sweep` applies the steps with the index maps of `gathers`.

`method` is the way in.
"""
