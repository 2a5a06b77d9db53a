"""The pretrained network. `examples/pretraining` has its torch form, and makes its weights."""
