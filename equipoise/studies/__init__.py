"""Loops round the pipeline: the bootstrap, subgroups, comparisons and simulations."""
