"""The environment as the caller gave it."""

import os


def given_environment() -> dict[str, str]:
    """In the C locale Python sets LC_CTYPE for itself, which modules must not inherit."""
    environment = dict(os.environ)
    if environment.get("LC_CTYPE") in ("C.UTF-8", "C.utf8"):
        try:
            with open("/proc/self/environ", "rb") as file:
                given = [one[9:] for one in file.read().split(b"\0") if one[:9] == b"LC_CTYPE="]
        except OSError:
            return environment
        del environment["LC_CTYPE"]
        environment.update(("LC_CTYPE", os.fsdecode(value)) for value in given[:1])
    return environment
