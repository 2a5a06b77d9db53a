"""How models of format 1 read their tables."""
