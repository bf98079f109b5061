"""Treatment effects: an ensemble of TARNets, and how it is trained."""
