"""The built-in types of read-back. Each type is one module, with its model and its reader."""
