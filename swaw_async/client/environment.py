"""The environment as the caller gave it."""

import os


def given_environment() -> dict[str, str]:
    """Our environment, without the LC_CTYPE that Python sets for itself in the C locale."""
    environment = dict(os.environ)
    if environment.get("LC_CTYPE") in ("C.UTF-8", "C.utf8"):
        try:
            with open("/proc/self/environ", "rb") as file:
                entries = file.read().split(b"\0")
        except OSError:
            return environment
        del environment["LC_CTYPE"]
        for entry in entries:
            if entry.startswith(b"LC_CTYPE="):
                environment.setdefault("LC_CTYPE", os.fsdecode(entry.partition(b"=")[2]))
    return environment
