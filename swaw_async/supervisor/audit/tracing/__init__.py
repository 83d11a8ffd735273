"""From a module under strace to the accesses of its node."""
