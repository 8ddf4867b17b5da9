"""The Python clients.

A client turns each method call into a `Statement` and passes it to an executor, which owns transactions,
retries and the agent's identity. The executor gets its connections from a connection provider.

`aio/` is the asyncio client. `sync/` is generated from it by `python -m tools.generate_sync_client`.
The modules beside them do no I/O on a connection, so both clients share them.
"""
