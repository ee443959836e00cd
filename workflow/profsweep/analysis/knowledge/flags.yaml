# The flags in the findings' follow-ups that take a whole number, and what programs call them. A dash also stands for
# an underscore. Batch sizes are not here: the follow-up cannot know the size to scale.
--workers: [--workers, --num-workers, --dataloader-num-workers, --loader-workers, --n-workers]
--accumulate: [--accumulate, --gradient-accumulation-steps, --accumulate-grad-batches, --grad-accum-steps, --accum-iter]
--log-every: [--log-every, --log-interval, --logging-steps, --log-every-n-steps, --print-freq]
--device-iterations: [--device-iterations]
