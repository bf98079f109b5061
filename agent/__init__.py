"""Who learns: the memory graph, routes, affinities, policies, learners and the training engine."""
