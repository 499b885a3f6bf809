"""The desktop's own notifier."""

import os
import sys
from pathlib import Path

# Both scripts take their words from outside, so that no word is ever read as code.
_APPLESCRIPT = """on run argv
display notification (item 2 of argv) with title (item 1 of argv)
end run"""
_POWERSHELL = """Add-Type -AssemblyName System.Windows.Forms
$icon = New-Object System.Windows.Forms.NotifyIcon
$icon.Icon = [System.Drawing.SystemIcons]::Warning
$icon.Visible = $true
$icon.ShowBalloonTip(10000, $env:FOURGATE_TITLE, $env:FOURGATE_BODY, 'Warning')
Start-Sleep 10
$icon.Dispose()"""


def desktop_command(title: str, body: str) -> tuple[list[str], dict[str, str]]:
    """The command that shows a notification, and the variables that it needs."""
    variables = {}
    if sys.platform == "win32":
        words = ["powershell", "-NoProfile", "-NonInteractive", "-Command", _POWERSHELL]
        variables = {"FOURGATE_TITLE": title, "FOURGATE_BODY": body}
    elif sys.platform == "darwin":
        words = ["osascript", "-e", _APPLESCRIPT, title, body]
    else:
        words = ["notify-send", "--app-name=Fourgate", "--", title, body]
        # Several clients give a server almost no variables, and so no way to the desktop.
        bus = Path(f"/run/user/{os.getuid()}/bus")
        if "DBUS_SESSION_BUS_ADDRESS" not in os.environ and os.access(bus, os.W_OK):
            variables = {"DBUS_SESSION_BUS_ADDRESS": f"unix:path={bus}"}
    return words, variables
