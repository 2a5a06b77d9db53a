"""Step 2 of a fit: look at the prompts, and write down the `findings`."""
