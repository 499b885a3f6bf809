import os
from concurrent.futures import ThreadPoolExecutor

from fourgate.proxy._transports import pipes


def test_a_record_that_a_worker_writes_to_stderr_is_there_before_the_worker_goes_on(
    capfd, monkeypatch
):
    monkeypatch.setattr(pipes, "STDERR_PATIENCE", 60)
    stderr, start = pipes.Stderr(), os.fstat(2).st_size

    def write():
        stderr.write(b".")
        return os.fstat(2).st_size - start

    with ThreadPoolExecutor(1) as worker:
        assert [worker.submit(write).result() for _ in range(200)] == [*range(1, 201)]
