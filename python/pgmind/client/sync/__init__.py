"""The blocking client. Its other modules are generated from `pgmind.client.aio`."""
