"""Resource spaces."""
