"""Find the objects that a caption says are there."""

from sightcheck.reading.objects.nouns import existence_question
from sightcheck.reading.objects.reader import ObjectReader
from sightcheck.reading.objects.tokens import Mention

__all__ = ["Mention", "ObjectReader", "existence_question"]
