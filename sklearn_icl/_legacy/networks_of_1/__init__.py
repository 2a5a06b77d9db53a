"""The networks that "standard" meant in release 0.1."""
