"""From cells to numbers, categories and labels."""
