"""A worker takes the jobs of one turn of the event loop together."""

import asyncio
import threading

from fourgate.proxy._runtime.worker import Worker


def test_results_come_in_order_and_a_stuck_job_keeps_no_earlier_one_back():
    async def run():
        worker, results, may_end = Worker(), asyncio.Queue(), threading.Event()
        for work in (lambda: "first", may_end.wait, lambda: "last"):
            worker.submit(work, results.put_nowait)
        seen = [await results.get()]
        may_end.set()
        seen += [await results.get(), await results.get()]
        worker.close()
        return seen, worker.unfinished

    assert asyncio.run(run()) == (["first", True, "last"], 0)


def test_a_caller_that_cannot_await_stays_behind_the_jobs_that_were_submitted_before():
    async def run():
        worker, done = Worker(), []
        worker.submit(lambda: done.append("submitted"), lambda _: None)
        worker.run_blocking(lambda: done.append("blocking"))
        worker.close()
        return done

    assert asyncio.run(run()) == ["submitted", "blocking"]
