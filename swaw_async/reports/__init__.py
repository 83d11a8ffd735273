"""What the command line, the page and MCP all say about a Run."""
