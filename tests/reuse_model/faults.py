"""Runs swaw with a known fault patched in, to show that the model test notices it.

python faults.py FAULT WORD...
"""

import importlib
import sys


def _skip_restoring():
    """A hit or a resume leaves the project's files as they are."""
    module = importlib.import_module("swaw_async.supervisor.data.project.restoring")
    _replace(module.Restorer, "restore", lambda *arguments, **keywords: None)


def _ignore_variables():
    """A resume takes no notice of a changed variable."""
    module = importlib.import_module("swaw_async.supervisor.data.resuming")
    original = module.changed_facts

    def changed_facts(before, now):
        return [name for name in original(before, now) if not name.startswith("variable:")]

    _replace(module, "changed_facts", changed_facts)


def _replace(owner, name, replacement):
    # Setting a name that is gone would patch nothing, and say nothing.
    if not hasattr(owner, name):
        raise AttributeError(f"{owner} has no {name} to patch")
    setattr(owner, name, replacement)


FAULTS = {"no-restore": _skip_restoring, "resume-ignores-variables": _ignore_variables}


def main():
    from swaw_async.client import entry, starting

    fault = sys.argv.pop(1)
    if "--no-host" in sys.argv:
        FAULTS[fault]()
    # A host keeps no variable that could load a patch, so the patch goes into its first lines.
    host_import = "from swaw_async.host.main import main"
    first_lines, last_lines = starting._BOOT.split(host_import)
    patch = f"import runpy; runpy.run_path({__file__!r})['FAULTS'][{fault!r}]()\n"
    starting._BOOT = first_lines + patch + host_import + last_lines
    return entry.main()


if __name__ == "__main__":
    sys.exit(main())
