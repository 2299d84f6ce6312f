"""The one exception that is the user's to fix."""


class InputError(Exception):
    """Bad input or options. The message names the file, the line, the cause and the remedy."""
