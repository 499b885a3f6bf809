"""Finding a value in a document, and deciding whether it is the value that was sent."""
