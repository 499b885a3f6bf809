"""The I/O around the relay: the event loop, the guard's own stdio, locks, logs and exports."""
