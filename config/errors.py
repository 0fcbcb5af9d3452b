"""The one error that is shown to the owner as a message instead of a traceback."""


class UserError(Exception):
    """Bad input or surroundings. The message names the thing, the cause and the cure."""
