"""Measurement models: from parameters to P(right | class, item), and back from counts."""
