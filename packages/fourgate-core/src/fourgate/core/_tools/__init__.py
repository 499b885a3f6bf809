"""What can be told of a tool with no contract, from its definition and its replies."""
