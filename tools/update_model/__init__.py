"""Trains the adapter of the update classifier. docs/update-model.md describes the data and method."""
