"""The pack for excel-mcp-server."""
