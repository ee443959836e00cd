"""Lightning's private names. Version 2 made its loops private, so each has two."""

from ...names import Field, Name

EPOCH_LOOP = Name("{}.loops:_TrainingEpochLoop", "{}.loops:TrainingEpochLoop")
IS_LAST_BATCH = Field("_num_ready_batches_reached")
FIT_LOOP = Name("{}.loops:_FitLoop", "{}.loops:FitLoop")
EVALUATION_LOOP = Name("{}.loops:_EvaluationLoop", "{}.loops:EvaluationLoop")
FETCHER = Name("{}.loops.fetchers:_DataFetcher", "{}.utilities.fetching:AbstractDataFetcher")
