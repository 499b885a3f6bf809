import gc
import os
import sys

from fourgate._early_start import EarlyStart


def run() -> None:
    # Importing makes many objects and next to no garbage, so collecting would only slow the start.
    gc.disable()
    early_start = EarlyStart(sys.argv[1:])
    if sys.argv[1:2] == ["guard"]:
        _fill_closed_stdio()
        early_start.start_if_known_to_be_valid()
    try:
        from fourgate.cli import main  # only now, so that the server starts meanwhile

        # On Windows click would expand *, ~ and %NAME% in a server's arguments and URL as well.
        takes_patterns = sys.argv[1:2] == ["summary"]
        main(prog_name="fourgate", obj=early_start, windows_expand_args=takes_patterns)
    finally:
        early_start.stop_unused_server()


def _fill_closed_stdio() -> None:
    """Or else a pipe to the server would get that number, and be taken for the client's."""
    for descriptor in range(3):
        try:
            os.fstat(descriptor)
        except OSError:  # the lowest free number is this one
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)


if __name__ == "__main__":
    run()
