"""Learning from a few examples a class: centroids, related base classes and episodes."""
