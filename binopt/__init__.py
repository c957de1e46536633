"""Find the best binary or discrete design when each evaluation is expensive."""

__version__ = "0.1.0"
