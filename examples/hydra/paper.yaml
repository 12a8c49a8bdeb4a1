# The paper preset for fairseq-hydra-train, written by scripts/generate_reference.py:
#   fairseq-hydra-train --config-dir examples/hydra --config-name paper \
#       task.data=/absolute/DATA checkpoint.save_dir=/absolute/RUN
common:
  user_dir: sltunet_fairseq
task:
  _name: sltunet
  data: ???
model:
  _name: sltunet
criterion:
  _name: sltunet_ctc
optimizer:
  _name: sltunet_adam
  adam_betas: (0.9,0.998)
  adam_eps: 1.0e-09
lr_scheduler:
  _name: inverse_sqrt
  warmup_updates: 4000
dataset:
  valid_subset: dev
  validate_interval: 1000000
  batch_size: 1024
  num_workers: -1
checkpoint:
  save_interval: 1000000
  no_epoch_checkpoints: true
  keep_interval_updates: 1
  save_interval_updates: 500
  keep_best_checkpoints: 10
  best_checkpoint_metric: auto
optimization:
  lr:
  - 0.0009882
  max_update: 30000
