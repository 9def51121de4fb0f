"""The errors that a user, not a bug, can cause."""


class InputError(ValueError):
    """Bad input. The message names the source, the place in it, and what to do."""
