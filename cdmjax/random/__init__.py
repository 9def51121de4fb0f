"""Exact samplers, written to fuse into the loops that use them."""
