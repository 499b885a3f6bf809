"""A seeded campaign of faults against a real guard, judged against the server's own account."""
