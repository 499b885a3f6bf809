"""Signs that a definition tries to instruct the model or to collect a credential."""
