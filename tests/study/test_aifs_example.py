import shlex

import yaml

import profsweep
from profsweep import paths


def test_the_aifs_example_trains_each_run_in_its_own_folder_from_one_seed(planned):
    runs = {
        run.name: run for run in planned((paths.EXAMPLES / "aifs/config.yaml").read_text(), "resources.gpus=4").runs
    }
    assert {run.record.profiler for run in runs.values()} == {"none", "torch", "nsys"}
    for run in runs.values():
        words, params = shlex.split(run.script.rpartition("-- \\\n")[2]), run.record.params
        assert words[:2] == ["anemoi-training", "train"]
        assert {
            "system.output.root=${PROFSWEEP_RUN_DIR}",
            "hydra.run.dir=${PROFSWEEP_RUN_DIR}",
            "system.hardware.num_gpus_per_node=4",
            f"task.rollout.start={params['rollout']}",
            f"task.rollout.maximum={params['rollout']}",
            f"dataloader.batch_size.training={params['batch']}",
            "training.max_epochs=1",
        } <= set(words)
        assert "export ANEMOI_BASE_SEED=1000\n" in run.script
        assert "#SBATCH --gpus-per-node=4\n" in run.script
        assert run.record.samples_per_step == 4 * int(params["batch"])
    lines = {line.strip() for line in runs["batch-1_rollout-1_nsys"].script.splitlines()}
    assert {
        "module load nvidia/22.11",
        "export PGI_ACC_CUDA_HEAPSIZE=8GB",
        "--trace=nvtx,cuda,cublas,cublas-verbose,cusparse,cusparse-verbose,cudnn",
        "--sample=none",
        "--cuda-memory-usage=true",
    } <= lines


def test_its_cpu_study_needs_no_gpu_or_site_and_only_files_that_init_writes(planned, tmp_path):
    profsweep.init(tmp_path, example="aifs")
    plan = planned((tmp_path / "cpu.yaml").read_text())
    assert (plan.warnings, plan.study.site, {run.gpu_hours for run in plan.runs}) == ([], "generic", {0})
    assert "--config-name=tiny " in plan.runs[0].script
    dataset = yaml.safe_load((tmp_path / "tiny.yaml").read_text())["system"]["input"]["dataset"]
    assert f'"{dataset}"' in (tmp_path / "random_data.py").read_text()
