"""Process control. The guardian imports this package, so it must stay light."""
