"""Self-contained HTML pages from Fourgate's logs."""
