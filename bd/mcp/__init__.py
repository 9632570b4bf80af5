"""The ledger as an MCP server. It needs the extra `mcp`."""
