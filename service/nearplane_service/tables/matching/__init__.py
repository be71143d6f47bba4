"""A table read as the features of a model that exists."""
