import sys

# These files import modules that exist only on Windows.
collect_ignore_glob = [] if sys.platform == "win32" else ["test_*.py"]
