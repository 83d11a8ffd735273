"""From a target to a frozen plan."""
