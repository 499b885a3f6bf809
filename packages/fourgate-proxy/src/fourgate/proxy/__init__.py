"""The MCP proxy that runs Fourgate's outcome guard and drift gate."""
