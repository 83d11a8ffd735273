"""What starts when, in a real Run and in a simulated one."""
