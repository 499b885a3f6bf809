"""`python -m fourgate.verify_http READBACK`: a read-back file as a verifier command."""
