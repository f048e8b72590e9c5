"""The errors that lanewise raises."""


class InputError(ValueError):
    """The user's IR, flags or files are at fault. The message names the cause."""


class InternalError(RuntimeError):
    """lanewise is at fault. Raised only in strict mode; otherwise the function is left as it came."""


class LanewiseWarning(UserWarning):
    """Something was skipped or ignored, and the output is still right."""


MOST_BYTES = 1 << 30


def check_size(size: int, name: str) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{name}: the module is larger than {MOST_BYTES >> 30} GiB, which is lanewise's limit")
