"""Lightning with Hydra, W&B and an MLflow server that is not there. `last=N` is the last step."""

import os

import hydra
import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, MLFlowLogger, WandbLogger


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)

    def on_train_start(self):
        print("resumed from", self.global_step)

    def training_step(self, batch):
        loss = self.layer(batch).square().mean()
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


@hydra.main(version_base=None)
def main(config):
    loggers = [CSVLogger(".")]
    if "PROFSWEEP_RUN_DIR" in os.environ:  # a real run could not reach these
        loggers += [WandbLogger(save_dir=".", mode="online"), MLFlowLogger(tracking_uri="http://127.0.0.1:9")]
    saver = ModelCheckpoint("out", every_n_train_steps=5, save_last=True, enable_version_counter=False)
    trainer = lightning.Trainer(max_steps=config.last, callbacks=saver, logger=loggers, log_every_n_steps=2)
    resume = "out/last.ckpt" if os.path.exists("out/last.ckpt") else None
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(1000, 4)), ckpt_path=resume)


main()
