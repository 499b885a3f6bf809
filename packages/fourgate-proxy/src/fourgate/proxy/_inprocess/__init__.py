"""`wrap()`: the relay inside the caller's own program, attached to the SDK's client."""
