import gc


def run() -> None:
    # Importing makes many objects and next to no garbage, so collecting would only slow the start.
    gc.disable()
    from fourgate.cli import main

    main(prog_name="fourgate")


if __name__ == "__main__":
    run()
