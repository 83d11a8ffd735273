"""Files, threads and the clock, with no knowledge of swaw."""
