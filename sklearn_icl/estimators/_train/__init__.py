"""Step 3 of a fit: train the `network` on prompts or episodes, trying its options."""
