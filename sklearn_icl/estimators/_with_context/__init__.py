"""What a trained network offers to `InContextClassifier`: its `metric`, or else a `prompt`."""
