"""Readers of public data, and data written for pgmind."""
