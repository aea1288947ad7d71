"""Directed influence between animals, by transfer entropy (after Butail et al. 2014)."""
