"""A bank of learned `hypotheses` about a task's rule, which read an `encoder`."""
