"""Lets a Run grow by the instances of `each.from`."""
