"""A file a format: from bytes to rows of cells."""
