"""Classified rows, written as JSON or as CSV."""
