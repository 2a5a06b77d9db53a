"""Yes-or-no questions about an example, and the `search` for those to start from."""
