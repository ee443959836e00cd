"""An epoch has five steps."""

import os
import sys

import keras
import numpy as np

if os.path.exists("out/model.keras"):
    model = keras.models.load_model("out/model.keras")
else:
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
done = int(model.optimizer.iterations)
print("resumed from", done)
callbacks = [
    keras.callbacks.ModelCheckpoint("out/model.keras"),
    keras.callbacks.ModelCheckpoint("out/model.weights.h5", save_weights_only=True),
    keras.callbacks.BackupAndRestore("backup"),
    keras.callbacks.CSVLogger("out/log.csv", append=True),
]
os.makedirs("out", exist_ok=True)
model.fit(np.ones((5, 4)), np.ones(5), 1, int(sys.argv[1]) // 5, 0, callbacks, initial_epoch=done // 5)
