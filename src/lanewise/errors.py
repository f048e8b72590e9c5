"""The errors that lanewise raises."""


class InputError(ValueError):
    """The user's IR, flags or files are at fault. The message names the cause."""


class InternalError(RuntimeError):
    """lanewise is at fault. Raised only in strict mode; otherwise the function is left as it came."""


class LanewiseWarning(UserWarning):
    """Something was skipped or ignored, and the output is still right."""
