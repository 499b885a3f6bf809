"""JSON-RPC and MCP messages: how they are framed, paired and built."""
