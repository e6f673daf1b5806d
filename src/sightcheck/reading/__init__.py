"""Text to yes or no, an option, objects or emotions. Pure functions; None means unparsed."""
