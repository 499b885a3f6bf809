from fourgate.verify._cli import verifier_protocol

verifier_protocol(prog_name="python -m fourgate.verify_http")
