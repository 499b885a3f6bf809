"""Telling an agent's shell from a person's, by the variables that the clients set.

This stops an agent that means well. One that does not can unset them, or edit the pins.
"""

import os

from fourgate.core import FourgateError

AGENT_VARIABLES = (
    "CLAUDECODE",
    "CODEX_THREAD_ID",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_CI",
    "GEMINI_CLI",
    "OPENCODE",
    "CURSOR_AGENT",
    "AI_AGENT",
)


def in_agent_shell() -> bool:
    return any(os.environ.get(name) for name in AGENT_VARIABLES)


def refuse_agents(command: str) -> None:
    """Stop here under an agent's shell, and name the `command` that its user should run."""
    if in_agent_shell():
        raise FourgateError(
            "this is an agent's shell, and only a person may decide what is trusted. "
            f"Nothing was changed. Ask the user to run this in a terminal of their own: {command}"
        )
