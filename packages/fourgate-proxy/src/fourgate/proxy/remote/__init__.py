"""A server at a URL, spoken to over Streamable HTTP."""

from fourgate.proxy.remote.target import Remote

__all__ = ["Remote"]
