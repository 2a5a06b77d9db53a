"""Data frames as they come: `fields` reads one into a matrix, which `encoding` expands."""
