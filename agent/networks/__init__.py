"""Cells, the skeleton that holds them, and the wrapper that fits inputs to any body."""
