"""The agent interface: a fixed set of MCP tools on stdio."""
