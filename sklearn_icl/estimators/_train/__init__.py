"""Step 3 of a fit: train the `network` on a course of prompts or episodes, trying its options."""
