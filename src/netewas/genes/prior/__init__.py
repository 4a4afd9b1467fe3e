"""What predicts a true effect beyond a gene's own test. Both analyses use it."""
