"""The folder that holds a user's pins, logs and evidence."""

import os
from pathlib import Path

_chosen: list[Path] = []


def state_dir() -> Path:
    """The user's state folder for Fourgate. FOURGATE_STATE_DIR overrides it."""
    if _chosen:
        return _chosen[-1]
    if override := os.environ.get("FOURGATE_STATE_DIR"):
        return Path(override).expanduser()
    import platformdirs

    return platformdirs.user_state_path("fourgate", appauthor=False)


def use_state_dir(folder: Path) -> None:
    """Override it for this process. Setting the variable would change it for the server too."""
    _chosen.append(folder.expanduser().absolute())
