from fourgate.cli import main

main(prog_name="fourgate")
