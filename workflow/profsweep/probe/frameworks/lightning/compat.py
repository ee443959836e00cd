"""Lightning's private names. Version 2 made its loops private, so each has two."""

from ...names import Field, Name

EPOCH_LOOP = Name("{}.loops:_TrainingEpochLoop", "{}.loops:TrainingEpochLoop")
IS_LAST_BATCH = Field("_num_ready_batches_reached")
FIT_LOOP = Name("{}.loops:_FitLoop", "{}.loops:FitLoop")
EVALUATION_LOOP = Name("{}.loops:_EvaluationLoop", "{}.loops:EvaluationLoop")
FETCHER = Name("{}.loops.fetchers:_DataFetcher", "{}.utilities.fetching:AbstractDataFetcher")

# Skipping ahead
SHOULD_VALIDATE = Field("_should_check_val_fx")
SAVE = Field("_save_checkpoint")
SAVE_STEPS = Field("_every_n_train_steps")
SAVE_TIME = Field("_train_time_interval")
SAVES_AT_EPOCHS_END = Field("_should_save_on_train_epoch_end")
VALIDATION_SECONDS = "_val_check_time_interval"
"""Only recent versions have it, so it is no fault if it is missing."""
