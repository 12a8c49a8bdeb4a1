"""Every flag of fairseq's commands works, or is refused in one line that names our equivalent."""

import math
import re

import pytest
from fairseq import options
from helpers import PLUGIN, TINY, attempt, generate, logged, printed, run, train, train_command, words

import sltunet_fairseq
from sltunet_fairseq.errors import UserError
from sltunet_fairseq.files import read_lines
from sltunet_fairseq.plugin import flag_support

PARSERS = {
    "train": options.get_training_parser,
    "generate": options.get_generation_parser,
    "validate": options.get_validation_parser,
    "interactive": options.get_interactive_generation_parser,
}
# Working flags that the tests below cannot give: they need a GPU, another package or another process.
TRIED_ELSEWHERE = """data user_dir task wandb_project aim_repo aim_run_hash azureml_logging profile distributed_rank
    distributed_backend distributed_init_method distributed_port distributed_no_spawn distributed_world_size"""
SEARCH = """--cpu --seed 3 --max-tokens 900 --batch-size 2 --eval-task gloss2text --search-ctc-weight 0 --allow-loops
    --no-progress-bar --beam 2 --nbest 2 --max-len-a 1 --max-len-b 2 --min-len 2
    --no-repeat-ngram-size 3 --temperature 2"""
SAMPLING = "--sampling --sampling-topk 5 --sampling-topp 0.9 --no-seed-provided --unnormalized"
HALVES = ["--fp16 --memory-efficient-fp16 --amp --precision fp32", "--bf16 --memory-efficient-bf16"]
SCORING = "--protocol sacrebleu --num-workers 2 --log-format simple --log-interval 2"
VALIDATING = """--cpu --seed 3 --max-tokens 900 --batch-size 9 --eval-task sign2text --search-ctc-weight 0 --allow-loops
    --no-progress-bar --valid-subset dev,test --valid-beam 1 --valid-lenpen 0.5 --device-id 0"""
COMMANDS = {
    "train": [
        f"""{VALIDATING} {SCORING} {HALVES[0]} --tasks sign2text,mt --init-from MODEL --compile off --train-subset test
        --log-file log --tensorboard-logdir board --empty-cache-freq 1 --fp16-init-scale 8 --fp16-scale-window 9
        --fp16-scale-tolerance 0.1 --min-loss-scale 0.1 --threshold-loss-scale 1 --validate-interval 2
        --validate-interval-updates 2 --validate-after-updates 1 --fixed-validation-seed 1 --max-tokens-valid 800
        --batch-size-valid 20 --heartbeat-timeout 500 --load-checkpoint-on-all-dp-ranks --max-epoch 2 --max-update 3
        --stop-time-hours 1 --clip-norm 1 --update-freq 2 --stop-min-lr 1e-9 --patience 5 --save-interval 2
        --save-interval-updates 1 --keep-interval-updates 1 --keep-interval-updates-pattern 2 --keep-last-epochs 1
        --keep-best-checkpoints 1 --best-checkpoint-metric rouge --maximize-best-checkpoint-metric --save-dir a
        --tasks sign2text --mt-ratio 0 --bpe-dropout 0.1 --bpe-dropout-share 1 --tempo-change 0.1 --feature-shift 0.1
        --feature-scale 0.1 --lr-scheduler reduce_lr_on_plateau""",
        f"""{HALVES[1]} --init-from MODEL --restore-file CHECKPOINT --reset-dataloader --reset-lr-scheduler
        --reset-meters --reset-optimizer --max-update 1 --disable-validation
        --no-last-checkpoints --no-save-optimizer-state --save-dir b""",
        "--init-from MODEL --finetune-from-model CHECKPOINT --max-update 1 --disable-validation --no-save --save-dir c",
        "--init-from MODEL --continue-once CHECKPOINT --max-update 401 --disable-validation --save-dir d",
    ],
    "generate": [
        f"{SEARCH} {SCORING} {HALVES[0]} --lenpen 2 --gen-subset dev "
        "--num-shards 2 --shard-id 1 --scoring chrf --prefix-size 1",
        f"{SAMPLING} {HALVES[1]} --quiet --results-path results --score-reference",
    ],
    "validate": [f"{VALIDATING} {SCORING} {HALVES[0]}", f"{HALVES[1]} --valid-beam 1"],
    "interactive": [
        f"{SEARCH} {HALVES[0]} --lenpen 2 --buffer-size 2 --input lines",
        f"{SAMPLING} {HALVES[1]} --input lines",
    ],
}


def parse(command, *flags):
    needed = (
        f"--arch sltunet --criterion sltunet_ctc --optimizer adam {TINY}"
        if command == "train"
        else ["--path", __file__]
    )
    return options.parse_args_and_arch(PARSERS[command](), words("data", PLUGIN, needed, *flags))


def other_value(action):
    if action.nargs == 0:
        return []
    return [next((str(each) for each in action.choices or () if each != action.default), "7")]


@pytest.mark.parametrize("command", PARSERS)
def test_every_flag_is_tried_below_or_refused_with_a_remedy(command):
    given = set(
        re.findall(r"--([\w-]+)", " ".join([*COMMANDS[command], TINY, "--path --arch --criterion --optimizer"]))
    )
    tried = {name.replace("-", "_") for name in given} | set(TRIED_ELSEWHERE.split())
    for action in PARSERS[command]()._actions[1:]:
        if action.dest in flag_support.WORKING[command]:
            assert action.dest in tried
        elif flag_support.ALWAYS_SO.get(action.dest) != (True,):
            value = ["slowmo"] if action.dest == "ddp_backend" else other_value(action)
            with pytest.raises(UserError, match=r"\A--.+ is not supported.*: .{10,}\Z") as refusal:
                parse(command, action.option_strings[0], value)
            assert "leave it out" not in str(refusal.value)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_working_flags_run(command, data, trained, tmp_path):
    (tmp_path / "lines").write_text("TODAY NORTH RAIN\n")
    for flags in COMMANDS[command]:
        flags = flags.replace("MODEL", str(trained / "model")).replace(
            "CHECKPOINT", str(trained / "checkpoint_last.pt")
        )
        if command == "train":
            assert "done training" in run(train_command(data, tmp_path, flags), cwd=tmp_path)
        else:
            output = run(
                f"fairseq-{command}", data, PLUGIN, "--path", trained / "checkpoint_last.pt", flags, cwd=tmp_path
            )
            output += "".join(path.read_text() for path in tmp_path.glob("results/*"))
            assert re.search("bleu|perplexity|^D-0", output, re.M)


@pytest.mark.parametrize(
    ("command", "flags", "message"),
    [
        ("generate", "--criterion sltunet_ctc --ctc-weight 0.5", "belongs to fairseq-train"),
        ("generate", "--mt-ratio 1", "belongs to fairseq-train"),
        ("generate", "--sampling --beam 4 --nbest 2", "must equal --beam"),
        ("generate", "--scoring wer --wer-tokenizer 13a", "--protocol says"),
        ("generate", "--scoring meteor", "use bleu"),
        ("generate", "--fp16 --bf16", "give --fp16 or --bf16"),
        ("interactive", "--batch-size 4 --buffer-size 2", "may not exceed"),
        ("interactive", "--input lost", "no such file"),
        ("train", "--use-old-adam", "fused AdamW"),
        ("train", "--wandb-project signs", "needs the package wandb"),
        ("train", "--required-batch-size-multiple 8", "no row is ever dropped"),
    ],
)
def test_flags_that_do_not_fit_together_are_refused(command, flags, message):
    with pytest.raises(UserError, match=message):
        parse(command, flags)


@pytest.mark.parametrize(
    "flags",
    [
        "--optimizer sgd --momentum 0.9 --lr-scheduler polynomial_decay --total-num-update 5",
        "--optimizer nag --lr-scheduler tri_stage --phase-ratio (0.1,0.4,0.5)",
        "--optimizer adagrad --lr-scheduler triangular --max-lr 1",
        "--optimizer adadelta --lr-scheduler step",
        "--optimizer adamax --lr-scheduler triangular --max-lr 0",
        "--optimizer adafactor --lr-scheduler cosine --max-update 0 --max-epoch 1",
    ],
)
def test_other_optimizers_and_schedules_train_or_are_refused_in_a_line(data, tmp_path, flags):
    done = attempt(train_command(data, tmp_path, "--max-update 1 --disable-validation", flags))
    assert "done training" in done.stdout or re.fullmatch(r"error: .*--lr-scheduler.*\n", done.stderr)


def test_shards_share_out_the_rows(data, model):
    shards = [generate(data, model, "--num-shards 3 --shard-id", shard) for shard in range(3)]
    assert re.findall(r"^D-(\d+)", "".join(shards), re.M) == list(map(str, range(31)))
    assert "shard 2 of 3 alone" in shards[2].splitlines()[-1]
    assert "at most 31" in generate(data, model, "--num-shards 32", fails=True)


def test_the_reference_can_begin_or_be_the_output(toy, data, model, tmp_path):
    """The references here are those of other rows, which the model would never write."""
    rows = [line.split("\t") for line in read_lines(toy / "dev.tsv")]
    texts = [f"{row[3].split()[-1]} {row[3]}" for row in rows[1:]]
    (tmp_path / "t").write_text(
        "id\tgloss\ttext\n"
        + "".join(f"{row[0]}\t{row[2]}\t{text}\n" for row, text in zip(rows[1:], texts, strict=True))
    )
    run("sltunet prepare", tmp_path / "data", "--train", tmp_path / "t", "--dev", tmp_path / "t", "--vocab-from", model)
    begun = generate(tmp_path / "data", model, "--eval-task gloss2text --prefix-size 1")
    assert [line.split()[0] for line in printed(begun)] == [text.split()[0] for text in texts]
    assert "given the first 1 units" in begun.splitlines()[-1]
    forced = generate(tmp_path / "data", model, "--eval-task gloss2text --score-reference")
    assert printed(forced) == texts
    bits = [float(score) for line in printed(forced, "P") for score in line.split()]
    assert float(re.search(r"perplexity = (\S+)", forced)[1]) == pytest.approx(2 ** -(sum(bits) / len(bits)), rel=1e-2)
    assert math.fsum(bits) < -3 * len(texts)


def test_no_repeated_unit_and_scoring_by_word_errors(data, model):
    output = generate(data, model, "--no-repeat-ngram-size 1 --min-len 14 --scoring wer")
    assert all(len(set(line.split())) == len(line.split()) > 9 for line in printed(output))
    assert output.splitlines()[-1].endswith(str(sltunet_fairseq.score(printed(output), data / "dev.text", "wer")))


def test_a_score_in_half_precision_says_so(data, model):
    assert "precision:bf16" in generate(data, model, "--precision bf16").splitlines()[-1]
    output = generate(data, model, "--cpu --fp16")
    precision = re.search(r"so the search runs in (\w+)", output)[1]
    assert (f"precision:{precision}" in output.splitlines()[-1]) == (precision != "fp32")


def test_validation_of_two_splits_records_the_first(data, tmp_path):
    log = train(data, tmp_path, "--max-update 1 --valid-subset dev,test")
    assert [len(logged(log, name)) for name in ("dev", "test")] == [1, 1]
    assert sum("dev" in entry for entry in sltunet_fairseq.load(tmp_path / "checkpoint_last.pt").card.history) == 1
