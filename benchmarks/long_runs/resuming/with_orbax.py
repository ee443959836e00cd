import os
import sys

import jax
import orbax.checkpoint as ocp

manager = ocp.CheckpointManager(os.path.abspath("out"), options=ocp.CheckpointManagerOptions(max_to_keep=1))
state, done = {"weights": jax.numpy.ones(4)}, manager.latest_step() or 0
if done:
    state = manager.restore(done, args=ocp.args.StandardRestore(state))
print("resumed from", done)
for step in range(done + 1, int(sys.argv[1]) + 1):
    state = {"weights": 0.99 * state["weights"]}
    getattr(sys, "profsweep_step", lambda: None)()
    if step % 5 == 0:
        manager.save(step, args=ocp.args.StandardSave(state))
        manager.wait_until_finished()
