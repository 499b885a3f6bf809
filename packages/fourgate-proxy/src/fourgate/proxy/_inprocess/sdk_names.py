"""The private names of the official SDK that `wrap()` relies on, checked before it changes any.

If one were missing, setting it would succeed and have no effect, and calls would pass ungated.
"""

from operator import attrgetter
from typing import Any, Literal

from fourgate.core import ConfigError

_SESSION_1 = (
    "_list_roots_callback",
    "_session_read_timeout_seconds",
    "_received_notification",
    "_handle_incoming",
)
_SESSION_2 = (
    "_list_roots_callback",
    "_task_group",
    "_dispatcher.send_raw_request",
    "_dispatcher._on_notify_intercept",
    "_intercept_notification",
    "_on_notify",
    "_stamp",
    "adopt",
    "initialize_result",
    "discover_result",
)
_CLIENT = ("_build_session", "_cached_fetch", "_session")


def require_sdk_names(target: Any, kind: Literal["session", "client"]) -> int:
    """Refuse an object that lacks a name, and return the major version of the SDK that made it."""
    is_version_1 = kind == "session" and not (
        hasattr(target, "_dispatcher") or hasattr(target, "discover")
    )
    for name in _CLIENT if kind == "client" else _SESSION_1 if is_version_1 else _SESSION_2:
        try:
            attrgetter(name)(target)
        except AttributeError:
            raise ConfigError(
                f"wrap: this release of the MCP SDK has no {type(target).__name__}.{name}, which "
                "Fourgate needs in order to see every call. Install a release that Fourgate is "
                "tested with, or use `fourgate guard`."
            ) from None
    return 1 if is_version_1 else 2
