"""A learned metric, which starts from a `discriminant` and trains by `cross_fitting`."""
