"""Vocabularies, subwords and clean-up."""

from typing import Any

from .vocabulary import Vocabulary
from .words import WordVocabulary

AnyVocabulary = Vocabulary | WordVocabulary


def vocabulary_from_json(content: dict[str, Any]) -> AnyVocabulary:
    return Vocabulary.from_json(content) if "pieces" in content else WordVocabulary(**content)
