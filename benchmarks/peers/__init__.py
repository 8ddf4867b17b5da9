"""Adapters for the systems that pgmind is compared with."""
