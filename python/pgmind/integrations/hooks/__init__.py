"""Hooks that make a coding agent recall before each prompt, and capture after each turn.

A hook's process answers one event and exits (pgmind.cli.hook_runner). It stores nothing itself: it records
what there is to capture in the conversation's directory, and the detached capture worker stores it. A prompt
waits for clients, conversations, events, projects and settings to be imported, so they use only a few
standard modules.
"""
