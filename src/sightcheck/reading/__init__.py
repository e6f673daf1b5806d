"""Text to yes or no, an option, objects or emotions. Pure functions; None means unparsed."""

VERSION = 3  # of every protocol that rests on these readers, and not on a published script
