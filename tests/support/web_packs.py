"""Checks calls with the pack for a web API, where the mock behind that API can lose a write."""

import copy
from dataclasses import dataclass

from fourgate.core import Contracts
from fourgate.core.readbacks import CallContext
from fourgate.verify import Verifier
from support.readbacks import response, verdict

PASS = "pass postcondition_satisfied"


@dataclass
class PackUnderTest:
    """A pack, and the mock whose state the API serves at this moment."""

    contracts: Contracts
    environ: dict
    mock: object

    def __post_init__(self):
        self.verifier = Verifier(self.environ)

    def answer(self, request):
        return self.mock.answer(request)

    async def outcome(self, tool, arguments, write=None, verifier=None):
        """Read before, let `write` give the server's reply, and read once after."""
        verifier = verifier or self.verifier
        if not (contract := self.contracts.for_call(tool, arguments)):
            return None
        context = CallContext(before=await verifier.read_before(contract, arguments))
        text = write() if write else self.mock.call(tool, arguments)
        return await verifier.check(contract, arguments, response(text), context, once=True)

    async def verdict(self, tool, arguments, write=None, verifier=None):
        outcome = await self.outcome(tool, arguments, write, verifier)
        return verdict(outcome) if outcome else "not checked"

    async def rehearse(self, tool, told, done=None, reply=None):
        """The verdict on a call with the arguments `told`, after which all is as it was.

        The server really does `done`. If that is None, it does nothing, and answers with `reply`.
        """
        real, self.mock = self.mock, copy.deepcopy(self.mock)
        try:
            async with Verifier(self.environ) as verifier:
                write = (lambda: self.mock.call(tool, done)) if done else (lambda: reply)
                return await self.verdict(tool, told, write, verifier)
        finally:
            self.mock = real

    async def swallowed(self, tool, arguments, earlier_reply=None):
        """The verdict when the server does nothing, and answers as if it had, or as it did once."""
        reply = earlier_reply or copy.deepcopy(self.mock).call(tool, arguments)
        return await self.rehearse(tool, arguments, reply=reply)
