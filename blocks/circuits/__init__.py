"""Blocks: gates, the composites that place them, and operators. They describe, and compute nothing."""
