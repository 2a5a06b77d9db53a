"""Step 2 of a fit: test the prompts, and note what was found as an `Inspection`."""
