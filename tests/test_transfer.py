"""VL-Transfer, with a small random mBART and a small random T5."""

import shutil
from dataclasses import asdict

import numpy as np
import pytest
import torch
from helpers import PLUGIN, generate, logged, printed, run, sltunet

import sltunet_fairseq
from sltunet_fairseq.batch import Batch
from sltunet_fairseq.data.prepared import Corpus
from sltunet_fairseq.files import read_lines
from sltunet_fairseq.nn.visual_head import HeadConfig, VisualHead
from sltunet_fairseq.nn.vl_transfer import VlTransferConfig
from sltunet_fairseq.saved.architectures import find_architecture
from sltunet_fairseq.saved.creation import create
from sltunet_fairseq.saved.model_files import SavedModel, load_model
from sltunet_fairseq.search.member import Member
from sltunet_fairseq.search.translator import Translator
from sltunet_fairseq.tasks import Task
from sltunet_fairseq.text.words import WordVocabulary

transformers = pytest.importorskip("transformers")


def test_the_head_has_the_papers_size_and_ignores_its_neighbours():
    head = VisualHead(832, HeadConfig(), classes=5).eval()
    assert sum(weight.numel() for name, weight in head.named_parameters() if "classifier" not in name) == 6_723_584
    clips = [torch.randn(steps, 832) for steps in (1, 7, 30)]
    together = head(torch.cat(clips), np.array([1, 7, 30]))[1]
    torch.testing.assert_close(
        together, torch.cat([head(clip, np.array([len(clip)]))[1] for clip in clips]), atol=1e-4, rtol=0
    )


def built(data, translator, task, **options):
    config = asdict(VlTransferConfig(head_dim=16, head_ffn_dim=16, translator=str(translator), **options))
    network, card, _ = create(find_architecture("vl_transfer"), config, Corpus(data), [task], True, [])
    return SavedModel(card, network.state_dict(), "built")


@pytest.mark.parametrize("family", ["mbart", "t5", "untied-t5"])
def test_the_pruned_model_equals_transformers_own(data, translators, family, tmp_path):
    built(data, translators / family, Task.GLOSS2TEXT).write(tmp_path / "model")
    saved = load_model(tmp_path / "model")
    network, vocabulary = saved.network(), saved.card.vocabulary
    full = transformers.AutoModelForSeq2SeqLM.from_pretrained(translators / family).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(translators / family)
    assert len(vocabulary.kept) < full.config.vocab_size
    code = [tokenizer.convert_tokens_to_ids("de_DE")] * (family == "mbart")
    start = code[0] if code else tokenizer.pad_token_id
    glosses, texts = read_lines(data / "dev.gloss")[:6], read_lines(data / "dev.text")[:6]
    batch = Batch.of_task(Task.GLOSS2TEXT, vocabulary.encode(glosses, "gloss"), vocabulary.encode(texts, "text"))
    with torch.no_grad():
        logits = network(batch).logits.split(batch.target.lengths.tolist())
    found = Translator([Member(network, saved.card)]).translate(
        "gloss2text", glosses, {"beam": 1, "max_len_a": 0, "max_len_b": 9, "allow_loops": True}
    )
    allowed = set(vocabulary.kept) - {vocabulary.kept[index] for index in vocabulary.never_output}
    assert len({tuple(best.tokens) for best, *_ in found}) > 1

    for line, text, ours, (best,) in zip(glosses, texts, logits, found, strict=True):
        pieces = [
            *(tokenizer.encode(gloss.lower(), add_special_tokens=False) for gloss in line.split()),
            [tokenizer.eos_token_id],
            *[code] * len(code),
        ]
        with torch.no_grad():
            embed = full.get_encoder().embed_tokens  # mBART's scales its output
            source = torch.stack([embed(torch.tensor(ids)).mean(0) for ids in pieces])[None]
            previous = torch.tensor([[start, *tokenizer.encode(text, add_special_tokens=False)]])
            theirs = full(inputs_embeds=source, decoder_input_ids=previous).logits[0]
        torch.testing.assert_close(ours, theirs[:, vocabulary.kept], atol=1e-3, rtol=1e-3)
        limits = {"min_new_tokens": 1, "max_new_tokens": 10, "forced_eos_token_id": tokenizer.eos_token_id}
        banned = sorted(set(range(full.config.vocab_size)) - allowed)
        greedy = full.generate(inputs_embeds=source, decoder_start_token_id=start, suppress_tokens=banned, **limits)
        assert [vocabulary.kept[token] for token in best.tokens] == greedy[0, 1:].tolist()


def test_pruning_sees_the_training_split_alone(translators, tmp_path):
    (tmp_path / "train").write_text("id,gloss,text\na,RAIN,rain，\n")
    (tmp_path / "dev").write_text("id,gloss,text\nb,SNOW,snow\n")
    sltunet("prepare", tmp_path / "data", "--train", tmp_path / "train", "--dev", tmp_path / "dev")
    vocabulary: WordVocabulary = built(tmp_path / "data", translators / "mbart", Task.GLOSS2TEXT).card.vocabulary
    assert vocabulary.glosses == ["RAIN"]
    assert not set(vocabulary.original_ids("snow")) & set(vocabulary.kept)
    assert vocabulary.spellings == {",": "，"}


def test_the_probability_mapper_starts_as_the_gloss_embeddings(data, translators):
    weights = built(data, translators / "mbart", Task.SIGN2TEXT, mapper="probabilities").weights
    torch.testing.assert_close(weights["mapper.1.weight"][:, 3:-1], weights["gloss_table"][3:].T)
    assert not weights["mapper.1.weight"][:, -1].any()


def test_three_stages(toy, data, translators, tmp_path):
    translator = shutil.copytree(translators / "mbart", tmp_path / "mbart")

    def stage(name, *flags):
        fixed = """--arch vl_transfer --criterion sltunet_ctc --sum-tokens --ctc-weight 1 --optimizer sltunet_adam
            --batch-size 32
            --coupled-weight-decay --lr-scheduler cosine --warmup-updates 0 --valid-beam 2 --validate-interval 99
            --save-interval 99
            --log-format json --tasks"""
        log = run("fairseq-train", data, PLUGIN, fixed, name, "--save-dir", tmp_path / name, *flags)
        return load_model(tmp_path / name / "checkpoint_last.pt"), logged(log, "valid")[-1]

    first, scores = stage("sign2gloss", "--head-dim 32 --head-ffn-dim 32 --lr 2e-2 --max-update 250")
    assert float(scores["valid_wer"]) < 10
    second, _ = stage(
        "gloss2text", "--translator", translator, "--lr 1e-2 --freeze-embeddings --dropout 0 --max-update 40"
    )
    pretrained = built(data, translator, Task.GLOSS2TEXT).weights
    for name, weight in second.weights.items():
        if "gloss_table" in name or "shared" in name or "fc1.weight" in name:
            assert torch.equal(weight, pretrained[name]) == ("fc1" not in name)

    # Adam's first step moves each weight by at most its learning rate.
    third, _ = stage(
        "sign2text", f"--init-from {first.where}:{second.where} --lr 1e-3 --translator-lr 1e-5 --max-update 1"
    )
    for earlier, rate in ((first, 1e-3), (second, 1e-5)):
        moved = [
            (third.weights[name] - weight).abs().max()
            for name, weight in earlier.weights.items()
            if "batch_norm" not in name
        ]
        assert max(moved) == pytest.approx(rate, rel=0.05)

    assert "wer = " in generate(data, third.where, "--eval-task sign2gloss")
    glosses = sltunet_fairseq.load(first.where).recognize(toy / "dev.h5")
    cascade = printed(generate(data, f"{first.where}:{second.where}", "--eval-task cascade --max-len-b 12"))
    assert cascade == sltunet_fairseq.load(second.where).translate(glosses, max_len_a=0, max_len_b=12)
    sltunet("export", third.where, tmp_path / "model")
    shutil.rmtree(translator)
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    assert len(run("sltunet translate", tmp_path / "model", toy / "dev.h5", "--beam 2", env=offline).splitlines()) == 31
    assert sltunet_fairseq.load(tmp_path / "model").tasks == ["sign2text", "sign2gloss", "gloss2text", "cascade"]
