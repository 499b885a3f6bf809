"""What the operator sees: every server, what guards it, and what went wrong."""
