"""How often pgmind is right."""
