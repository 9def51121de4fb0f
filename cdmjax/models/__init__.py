"""A measurement model and a structure, composed into `init` and `step`."""
