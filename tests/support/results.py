"""Extracts fields from the rows that a call returns."""


def list_contents(rows):
    return [row.content for row in rows]
