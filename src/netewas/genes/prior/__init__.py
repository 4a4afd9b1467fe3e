"""A gene's own evidence, and its prior from the network, correlated genes and given scores."""
