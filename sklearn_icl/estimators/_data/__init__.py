"""Step 1 of a fit: turn `arrays` or `streams` of prompts into `TrainingData`."""
