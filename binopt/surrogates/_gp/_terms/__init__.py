"""The terms of the kernel, one a file."""
