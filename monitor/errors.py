"""Failures that reach the user as a message, without a traceback."""


class MonitorError(Exception):
    """Something failed while running."""

    exit_code = 1


class InputError(MonitorError):
    """The config or the input is at fault."""

    exit_code = 2
