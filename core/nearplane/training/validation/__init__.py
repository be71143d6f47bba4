"""Scores and probabilities from rows that a fit did not see."""
