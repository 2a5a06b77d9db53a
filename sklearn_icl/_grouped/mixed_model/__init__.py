"""Set a network for tables to a mixed-effects model, which its training then has to beat."""
