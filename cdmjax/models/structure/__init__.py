"""Structures: the distribution of the first profile, and how attributes change."""
