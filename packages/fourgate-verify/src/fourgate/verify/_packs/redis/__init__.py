"""The pack for redis-mcp-server."""
