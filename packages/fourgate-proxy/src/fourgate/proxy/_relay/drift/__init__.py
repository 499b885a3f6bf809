"""The drift gate's part in the relay: which calls go on, and which definitions are shown."""
