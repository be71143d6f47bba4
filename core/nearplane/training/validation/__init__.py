"""Scores from rows that a fit did not see."""
