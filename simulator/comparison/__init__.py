"""Policies against each other, over seeds."""
