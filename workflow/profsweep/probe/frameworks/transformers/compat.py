"""The private names of Transformers, and the public ones that only some versions have."""

from ...names import Name

SAVE_CHECKPOINT = Name("transformers.trainer:Trainer._save_checkpoint")
GET_BATCHES = Name("transformers.trainer:Trainer.get_batch_samples", since="4.46")
LOADER_STATE = Name("accelerate.data_loader:DataLoaderStateMixin", since="0.22")
