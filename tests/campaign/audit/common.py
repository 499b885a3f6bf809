"""What the audits of several promises share."""

STUCK_SECONDS = 10  # after this a guard stops waiting for a turn, or for a list of tools


def named(faults, culprit=""):
    return [(name, culprit) for name, found in faults.items() if found]


def is_fourgates(message):
    about = message.get("id", message.get("params", {}).get("requestId"))
    return str(about).startswith("fourgate-")
