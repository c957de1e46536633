"""A Gaussian process whose kernel is a sum of terms, weighted by the marginal likelihood."""
