"""What every type of read-back has in common, and how a type is found by its name."""
