"""Gaussian processes for many outputs, in which each group of outputs has its own kernel."""
