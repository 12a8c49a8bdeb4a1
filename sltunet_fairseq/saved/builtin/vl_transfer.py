"""VL-Transfer, whose first weights and text vocabulary come from a pretrained translator."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...data.prepared import Corpus
from ...flags import Flags
from ...nn.network import Network
from ...nn.vl_transfer import VlTransfer, VlTransferConfig
from ...tasks import Task
from ...text.words import WordVocabulary
from ..architectures import Architecture, register_architecture
from ..pretrained import prune_translator
from .pose_flags import has_poses, pose_flags

if TYPE_CHECKING:
    from ..card import Card
    from ..model_files import SavedModel

POSE_WIDTH = 256


@register_architecture
class VlTransferArchitecture(Architecture):
    name = "vl_transfer"
    config = VlTransferConfig
    network = VlTransfer
    one_task_of = (Task.SIGN2TEXT, Task.GLOSS2TEXT, Task.SIGN2GLOSS)

    def vocabulary(self, corpus: Corpus) -> WordVocabulary:
        return WordVocabulary.of_glosses(corpus.split("train").columns.get("gloss", ()))

    def new_network(self, card: "Card", corpus: Corpus, sources: Sequence["SavedModel"]) -> Network:
        if card.tasks == [Task.SIGN2GLOSS]:  # stage 1 has no translator
            return card.build()
        assert isinstance(card.vocabulary, WordVocabulary)
        texts = corpus.split("train").columns["text"]
        pruned = prune_translator(card.config["translator"], card.config["language"], card.vocabulary, texts)
        card.vocabulary, card.translator = pruned.vocabulary, pruned.description
        # Stage 3 can still do what its CTC loss and its earlier stages taught it.
        known = set(card.tasks)
        if card.ctc_task:
            known.add(Task.SIGN2GLOSS)
        if any(Task.GLOSS2TEXT in source.card.tasks for source in sources):
            known.add(Task.GLOSS2TEXT)
        card.tasks = [task for task in Task if task in known]
        network = card.build()
        assert isinstance(network, VlTransfer)
        pruned.load_into(network)
        return network

    def preset_flags(self, preset: str, corpus: Corpus) -> Flags:
        """The paper's loss, and its rate for the translator, which a preset's own would wreck."""
        flags: Flags = {"sum_tokens": True, "ctc_weight": 1, "translator_lr": 1e-5}
        if preset != "paper" and has_poses(corpus):
            return flags | pose_flags(corpus, POSE_WIDTH)
        return flags | {"normalize_features": preset != "paper"}
