"""Blocks: gates, the composites that place them, and operators. They describe, and compute nothing."""

from blocks.circuits import pickling  # noqa: F401 (it registers its rules)
