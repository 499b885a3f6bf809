"""Finding example arguments that prove that a change breaks callers."""
