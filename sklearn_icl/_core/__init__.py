"""What all packages share: checks, warnings, seeds, docstrings, parallel jobs and storage."""
