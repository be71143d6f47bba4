"""Choosing the settings that the user left open."""
