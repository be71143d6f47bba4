"""Instruments' files: a reader for each format, and the table that their spectra make."""
