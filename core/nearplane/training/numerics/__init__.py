"""Decompositions and clustering, which know nothing of models."""
