"""A table read for training, in which each column has a role."""
