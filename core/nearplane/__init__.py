"""Classifiers made of representing hyperplanes: a row takes the class of the nearest unit."""
