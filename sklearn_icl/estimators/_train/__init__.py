"""Step 3 of a fit: train the `candidates`, each on a course of prompts or of episodes."""
