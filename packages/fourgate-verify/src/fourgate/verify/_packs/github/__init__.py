"""The github pack: the writes of GitHub's official server, read back from its API."""
