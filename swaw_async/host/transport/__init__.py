"""What the host listens on: a Unix socket, or a named pipe."""
