"""Reading and writing the files that people keep, and errors that say what is wrong in them."""
