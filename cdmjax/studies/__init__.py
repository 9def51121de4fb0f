"""Simulation studies: many data sets, fitted and scored against their truth."""
