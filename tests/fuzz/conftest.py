from support.fuzz import chance  # noqa: F401
