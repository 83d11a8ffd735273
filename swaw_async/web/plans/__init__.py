"""Plans for the page, which starts only one that it has shown."""
