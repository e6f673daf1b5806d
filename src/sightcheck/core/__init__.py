"""The typed records and protocols that every other package speaks. Imports nothing of ours."""
