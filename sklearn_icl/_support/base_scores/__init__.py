"""Closed-form classifiers, whose scores the network mixes. `scorer` puts them together."""
