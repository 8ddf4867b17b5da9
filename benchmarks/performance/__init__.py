"""How much time and memory pgmind takes."""
