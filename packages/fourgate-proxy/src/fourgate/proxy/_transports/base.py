"""What Fourgate needs of a server, however it is reached."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from fourgate.core import FourgateError
from fourgate.proxy._jsonrpc.framing import Frame


class ServerError(FourgateError):
    """The server cannot be started, or does not answer as an MCP server does."""


class Upstream(Protocol):
    """A live connection. It calls `on_change` whenever one of its properties may have changed."""

    @property
    def ended(self) -> bool:
        """No more frames will come."""

    @property
    def congested(self) -> bool:
        """The server is not keeping up with what is sent."""

    def send(self, frame: bytes) -> None: ...

    def pause(self, paused: bool) -> None:
        """Stop or resume delivering frames."""

    def end_input(self) -> None:
        """Tell the server that nothing more will come, once it has all that was sent."""

    async def stop(self) -> int:
        """End the connection within a second or two, and return the server's exit status."""


class Target(Protocol):
    """A server that is not yet started or connected to."""

    @property
    def launch(self) -> Sequence[str]:
        """What identifies it when it has no label."""

    @property
    def summary(self) -> str:
        """A few words for the banner, with no argument in them."""

    def open(
        self,
        on_frame: Callable[[Frame], None],
        on_change: Callable[[], None],
        withheld: Collection[str],
    ) -> Upstream:
        """Start or connect. The server must not see the variables in `withheld`."""
