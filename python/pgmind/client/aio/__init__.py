"""The asyncio client, and the source of `pgmind.client.sync`."""
