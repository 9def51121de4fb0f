"""Simulated data, with the truth behind it."""
