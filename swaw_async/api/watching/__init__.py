"""`--watch`: a call that runs again whenever what it reads changes."""
