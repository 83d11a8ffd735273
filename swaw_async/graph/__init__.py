"""Checking and drawing typed graphs."""
