"""Running a plan from the command line, and showing its output."""
