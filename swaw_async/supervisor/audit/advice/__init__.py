"""The line that mends a finding, as the user would write it."""
