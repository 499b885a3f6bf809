"""Putting the guard in front of the servers in a client's config, and taking it out again."""

from fourgate.cli.wiring.clients import Unfit
from fourgate.cli.wiring.dialog import carry_out, choice_options
from fourgate.cli.wiring.environment import INPUT
from fourgate.cli.wiring.launch import FOURGATE, GuardedIndirectly, Launch
from fourgate.cli.wiring.plan import obstacles
from fourgate.cli.wiring.servers import Choice, Server, every_server
from fourgate.cli.wiring.store import prune_backups
from fourgate.cli.wiring.wishes import Wishes, pack_for_client, with_pack

__all__ = [
    "FOURGATE",
    "INPUT",
    "Choice",
    "GuardedIndirectly",
    "Launch",
    "Server",
    "Unfit",
    "Wishes",
    "carry_out",
    "choice_options",
    "every_server",
    "obstacles",
    "pack_for_client",
    "prune_backups",
    "with_pack",
]
