"""Array-only drivers of the compiled kernels."""
