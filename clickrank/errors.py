"""The errors that a user is shown as a message, without a traceback."""


class ClickrankError(Exception):
    """Something failed. The message says what, where, and how to mend it."""

    exit_code = 1


class InputError(ClickrankError):
    """The arguments, the config or the data are wrong."""

    exit_code = 2


class ConfigError(InputError):
    """A setting is wrong. The message names its key."""


class DataError(InputError):
    """A log is wrong. The message names `file:line`."""


EXIT_HELD = 3


class HeldError(ClickrankError):
    """A model must not be released, though nothing is broken: training diverged, for one."""

    exit_code = EXIT_HELD
