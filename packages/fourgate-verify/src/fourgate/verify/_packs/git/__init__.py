"""The git pack, and the `git` read-back that it is built on."""
