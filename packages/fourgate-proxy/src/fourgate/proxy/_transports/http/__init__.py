"""A server at a URL, spoken to over Streamable HTTP."""

from fourgate.proxy._transports.http.signin.options import SignIn, SignInError, Terminal
from fourgate.proxy._transports.http.target import Remote

__all__ = ["Remote", "SignIn", "SignInError", "Terminal"]
