"""The files that nodes have made: listed for the page, and served apart from it."""
