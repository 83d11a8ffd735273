"""Whether this process ends after one call, which decides what is worth remembering, and where."""

_serves_one_call = False


def declare_one_call() -> None:
    global _serves_one_call
    _serves_one_call = True


def serves_one_call() -> bool:
    return _serves_one_call
