"""What can be made again: cached results and earlier durations."""
