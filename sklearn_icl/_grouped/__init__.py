"""The estimators and splitters for one table of many small groups."""
