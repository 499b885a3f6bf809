"""The relay: it decides what happens to each message, and does no I/O."""
