"""The classifier of single rows, which reads a support of labelled examples."""
