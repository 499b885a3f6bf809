"""`fourgate review`: going through all that awaits a person."""
