"""What all packages share: checks, warnings, seeds, docstrings and the protocol of storage."""
