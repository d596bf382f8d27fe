"""The error that the command line prints as one message, with exit status 2."""


class InputError(ValueError):
    """A file, an array or a setting that cannot be used. The message names the cause."""
