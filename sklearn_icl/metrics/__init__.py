"""Divergences and scorers. Their public names are those of `sklearn_icl` itself."""
