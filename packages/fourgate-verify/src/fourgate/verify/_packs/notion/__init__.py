"""The notion pack: the writes of Notion's official server, read back from its API."""
