"""`fourgate demo`: real MCP sessions against a simulated issue tracker."""
