"""From a call and its contract to a verdict: what to read, how often, and for how long."""
