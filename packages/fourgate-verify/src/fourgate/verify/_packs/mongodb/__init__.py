"""The pack for mongodb-mcp-server."""
