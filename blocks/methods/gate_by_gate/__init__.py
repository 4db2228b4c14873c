"""Applying gates one at a time."""
