"""Public files that a user can ask for by name: their addresses, the download and the cache."""
