"""The training engine: one loop, its optimiser, its batches, and closed-form heads."""
