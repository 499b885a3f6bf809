"""A server at a URL, spoken to over Streamable HTTP."""

from fourgate.proxy._transports.http.target import Remote

__all__ = ["Remote"]
