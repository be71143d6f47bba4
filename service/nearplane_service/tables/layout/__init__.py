"""Where the table lies in a grid of cells: its start, its header, its decimal mark."""
