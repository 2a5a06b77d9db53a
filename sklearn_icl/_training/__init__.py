"""Training through skorch: batch sources, the loss, stopping and constraints."""
