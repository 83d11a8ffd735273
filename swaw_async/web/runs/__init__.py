"""Runs for the page: following, finding, cancelling and repeating them."""
