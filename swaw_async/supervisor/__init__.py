"""From a plan to processes and their record."""
