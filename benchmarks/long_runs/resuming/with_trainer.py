import glob
import sys

import torch
import transformers


class Say(transformers.TrainerCallback):
    def on_train_begin(self, args, state, control, **_):
        print("resumed from", state.global_step)


model = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=8, n_embd=4, n_layer=1, n_head=1))
settings = transformers.TrainingArguments(
    "out", save_steps=5, save_total_limit=1, max_steps=int(sys.argv[1]), report_to=[]
)
data = [{"input_ids": torch.ones(4).long(), "labels": torch.ones(4).long()}] * 640
trainer = transformers.Trainer(model, settings, train_dataset=data, callbacks=[Say])
trainer.train(resume_from_checkpoint=bool(glob.glob("out/checkpoint-*")))
