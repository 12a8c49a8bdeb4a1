"""The How2Sign recipe at a tiny size, from the poses of a whole recording to a pretrained translator."""

import shutil

from helpers import ROOT
from test_recipes import start

import sltunet_fairseq

HEADER = "VIDEO_ID\tVIDEO_NAME\tSENTENCE_ID\tSENTENCE_NAME\tSTART_REALIGNED\tEND_REALIGNED\tSENTENCE\n"


def test_the_pose_front_end_before_a_pretrained_translator(translators, tmp_path):
    shutil.copytree(ROOT / "tests/cases/pose-whole-recording/poses", tmp_path / "poses")
    for split, seconds in (("train", (0, 1, 2)), ("val", (3,))):
        rows = [f"talk\ttalk\ttalk_{at}\ttalk_{at}-front\t{at}\t{at + 1}\tthe rain\n" for at in seconds]
        (tmp_path / f"how2sign_realigned_{split}.csv").write_text(HEADER + "".join(rows))
    flags = "--no-tune --max-update 2 --warmup-updates 1 --valid-beam 1 --pose-dim 8 --head-dim 8 --head-ffn-dim 8"
    table = start("how2sign", tmp_path, POSES=tmp_path / "poses", TRANSLATOR=translators / "t5", TRAIN_FLAGS=flags)
    assert table.splitlines()[-1].split()[:2] == ["dev", "sign2text"]
    assert "(sacrebleu|" in table.splitlines()[-1]

    model = sltunet_fairseq.load(tmp_path / "my work/model")
    assert (model.card.arch, model.card.config["pose_step"]) == ("vl_transfer", 4)
    spans = [sltunet_fairseq.Segment(tmp_path / "poses/talk.pose", 0, end) for end in (1, 3)]
    together = [each.score for each in model.decode(spans, allow_long=True)]
    assert abs(model.decode(spans[:1])[0].score - together[0]) < 1e-3 < abs(together[1] - together[0])
