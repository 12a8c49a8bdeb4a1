"""What becomes of each of fairseq's flags under --task sltunet. A flag that is not listed as working is refused."""

from dataclasses import fields
from typing import Any

from ..data.augment import AugmentConfig
from ..data.examples import SamplingConfig

TRAIN, GENERATE, VALIDATE, INTERACTIVE = COMMANDS = ("train", "generate", "validate", "interactive")


def _names(text: str) -> set[str]:
    return set(text.split())


_ALL = _names("""
    data user_dir task cpu seed fp16 bf16 amp memory_efficient_fp16 memory_efficient_bf16 precision max_tokens
    batch_size eval_task search_ctc_weight allow_loops no_progress_bar
""")
_SCORING = _names("protocol num_workers log_format log_interval")
_VALIDATING = _names("""
    valid_subset valid_beam valid_lenpen distributed_world_size distributed_rank distributed_backend
    distributed_init_method distributed_port distributed_no_spawn device_id
""")
_SEARCHING = _names("""
    path beam nbest max_len_a max_len_b min_len unnormalized lenpen no_repeat_ngram_size sampling sampling_topk
    sampling_topp temperature no_seed_provided
""")
_TRAINING = _names("""
    arch criterion optimizer lr_scheduler tasks init_from compile train_subset
    log_file tensorboard_logdir wandb_project aim_repo aim_run_hash azureml_logging profile empty_cache_freq
    fp16_init_scale fp16_scale_window fp16_scale_tolerance min_loss_scale threshold_loss_scale
    validate_interval validate_interval_updates validate_after_updates fixed_validation_seed disable_validation
    max_tokens_valid batch_size_valid heartbeat_timeout load_checkpoint_on_all_dp_ranks
    max_epoch max_update stop_time_hours clip_norm update_freq lr stop_min_lr patience
    save_dir restore_file continue_once finetune_from_model reset_dataloader reset_lr_scheduler reset_meters
    reset_optimizer save_interval save_interval_updates keep_interval_updates keep_interval_updates_pattern
    keep_last_epochs keep_best_checkpoints no_save no_epoch_checkpoints no_last_checkpoints no_save_optimizer_state
    best_checkpoint_metric maximize_best_checkpoint_metric
""") | {each.name for kind in (SamplingConfig, AugmentConfig) for each in fields(kind)}
_GENERATING = _names("gen_subset num_shards shard_id quiet results_path scoring prefix_size score_reference")

WORKING = {
    TRAIN: _ALL | _SCORING | _VALIDATING | _TRAINING,
    GENERATE: _ALL | _SCORING | _SEARCHING | _GENERATING,
    VALIDATE: _ALL | _SCORING | _VALIDATING | {"path"},
    INTERACTIVE: _ALL | _SEARCHING | {"buffer_size", "input"},
}

# Values that ask for what always happens here, in any command.
ALWAYS_SO: dict[str, tuple[Any, ...]] = {
    "required_batch_size_multiple": (1,),
    "ddp_backend": ("legacy_ddp", "no_c10d"),
    "distributed_world_size": (1,),
    "num_workers": (0,),
    "post_process": ("subword_nmt", "@@ ", "sentencepiece"),
    **dict.fromkeys(_names("sacrebleu sentence_avg find_unused_parameters fast_stat_sync no_beamable_mm"), (True,)),
    "ignore_unused_valid_subsets": (True,),
    "fp16_no_flatten_grads": (True,),
}

# Values of working flags that do not work.
REFUSED_VALUES = {
    "optimizer": (("composite", "cpu_adam", "lamb"), "use adam"),
    "lr_scheduler": (("pass_through",), "use inverse_sqrt, cosine or fixed"),
    "scoring": (("bert_score", "meteor"), "use bleu, sacrebleu, chrf or wer, or choose with --protocol"),
}

# Our equivalent of each refused flag, by its name or by how that begins.
_INSTEAD = {
    "tpu": "it runs on CPUs and NVIDIA GPUs; --bf16 gives bf16 on those",
    "amp_ on_cpu_convert_precision fp16_adam_stats": "use --precision, and --fp16-init-scale for fp16's loss scale",
    "use_old_adam": "--optimizer adam is torch's fused AdamW",
    "tokenizer bpe post_process": "input and output are plain text; `sltunet prepare --vocab-size` sets the subwords",
    "moses_ source_lang target_lang": "use `sltunet tokenize`",
    "sacrebleu_ wer_ chrf_ pad eos unk": "--protocol says how text is scored",
    "required_ skip_ max_valid_steps": "no row is ever dropped or padded; --batch-size and --max-tokens size a batch",
    "dataset_impl data_buffer_size use_plasma_view plasma_path": "`sltunet prepare` stores the data; see --num-workers",
    "curriculum grouped_shuffling update_epoch_batch_itr update_ordered_indices_seed fix_batches_to_gpus": (
        "every epoch is shuffled anew, by --seed"
    ),
    "combine_valid_subsets": "give --valid-subset dev,test, or `sltunet prepare` a second --dev",
    "ddp_ bucket_cap_mb gradient_as_bucket_view broadcast_buffers all_gather_list_size": (
        "processes add up their gradients by --ddp-backend legacy_ddp"
    ),
    "use_bmuf slowmo_ localsgd_ block_ global_sync_iter warmup_iterations use_nbm average_sync": (
        "use --update-freq to synchronise less often"
    ),
    "model_parallel_size pipeline_ zero_sharding no_reshard_after_forward fp32_reduce_scatter cpu_offload "
    "use_sharded_state not_fsdp_flatten_parameters checkpoint_shard_count": (
        "a model stays whole on each device; lower --batch-size and raise --update-freq to save memory"
    ),
    "distributed_num_procs nprocs_per_node": "use --distributed-world-size",
    "distributed_ device_id": "it is one process; choose its GPU by CUDA_VISIBLE_DEVICES, and see --num-shards",
    "quantization_config_path": "use --precision",
    "store_ema ema_": "`sltunet export` averages the checkpoints that --keep-best-checkpoints keeps",
    "write_checkpoints_asynchronously": "use --save-interval-updates to save less often",
    "checkpoint_suffix": "give each run its own --save-dir",
    "optimizer_overrides": "give the optimizer's own flags, which also hold after --restore-file",
    "model_overrides": "a model's options are fixed; `sltunet tune` sets its search",
    "reset_logging suppress_crashes debug_param_names": "use --log-format and --log-file",
    "beam_mt max_len_a_mt max_len_b_mt lenpen_mt": "use --beam, --max-len-a, --max-len-b and --lenpen",
    "match_source_len": "use --min-len, --max-len-a and --max-len-b",
    "no_early_stop": "the search already goes on while any hypothesis can win; use a wider --beam",
    "unkpen replace_unk": "the unknown token is never written; see `sltunet prepare --vocab-size`",
    "constraints eos_token": "use --prefix-size in fairseq-generate",
    "diverse_ diversity_rate retain_dropout": "use --sampling or --nbest",
    "print_alignment": "`sltunet translate --json` gives each gloss's span",
    "print_step iter_decode_ retain_iter_history decoding_format": "the search is by --beam or --sampling",
    "lm_": "use an ensemble, --path A:B, or train with `sltunet back-translate`",
    "ctc_weight": "in a search it is --search-ctc-weight",
}


def instead_of(name: str, command: str) -> str:
    elsewhere = [f"fairseq-{other}" for other in COMMANDS if name in WORKING[other]]
    if elsewhere and not name.startswith(("distributed_", "device_id")):
        return f"it belongs to {' and '.join(elsewhere)}"
    for beginnings, remedy in _INSTEAD.items():
        if name.startswith(tuple(beginnings.split())):
            return remedy
    return "leave it out" if command == TRAIN else "it belongs to fairseq-train"
