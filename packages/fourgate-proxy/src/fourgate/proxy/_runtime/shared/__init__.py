"""What a user's guards tell each other through the state folder. See specs/state.md."""
