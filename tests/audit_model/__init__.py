"""Seeded random projects with one entry taken out of a correct declaration, under `--audit`."""
