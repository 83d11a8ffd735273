"""The calls that every front end makes."""
