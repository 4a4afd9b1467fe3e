"""Half-samples, the selection frequencies that they give, and bounds on false selections."""
