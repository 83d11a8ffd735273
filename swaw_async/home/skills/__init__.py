"""A skill as a whole, its node and its module: adding, updating, saving, importing and removing."""
