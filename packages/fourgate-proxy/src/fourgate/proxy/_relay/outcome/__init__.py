"""The outcome guard's part in the relay: each call, from its arrival to its verdict."""
