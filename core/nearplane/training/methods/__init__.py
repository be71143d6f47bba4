"""A file for each way to fit units to preprocessed rows."""
