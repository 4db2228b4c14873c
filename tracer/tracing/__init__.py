"""Running a Python function on traced arrays, which emit StableHLO as they are used."""
