"""Which server a command line or a URL stands for."""
