"""`init --from`: a batch script as a study."""

import subprocess
from pathlib import Path

import pytest
import yaml

import profsweep
from profsweep import ProfsweepError
from profsweep.study import plan
from profsweep.study.batch.convert import convert as convert_script
from profsweep.study.settings import config
from tests.rig.notices import ids, told

SECRET = "Zq8xW3vK9mT2bN7cR5yH1jL4"
# Stands in for any program, and prints what it was given.
SHOW = """#!/usr/bin/env -S awk -f
BEGIN { system("pwd"); print ENVIRON["A"], ENVIRON["B"]; for (i = 1; i < ARGC; i++) print ARGV[i] }
"""


@pytest.fixture
def convert(tmp_path, write, capsys):
    class Converted:
        def __init__(self, script, name="code/job.sh"):
            write(name, script)
            profsweep.init("study", from_script=name)
            self.notes = convert_script(Path(name), tmp_path / "study")[1]
            self.printed, self.text = capsys.readouterr().err, (tmp_path / "study/config.yaml").read_text()
            self.config = yaml.safe_load(self.text)
            made = plan.make(config.load(tmp_path / "study", tmp_path / "study/config.yaml"), tmp_path / "results")
            self.run = made.runs[0]
            assert made.warnings == []

        def output(self):
            """What job.sh would start, started where job.sh would."""
            head, _, launch = self.run.script.partition("\ncapture=(")
            code = head + "\nexec env " + launch.rpartition('task "$profsweep_out" -- \\\n')[2]
            env = {"PATH": "/usr/bin:/bin", "PROFSWEEP_OUT": str(tmp_path / "out")}
            env["PROFSWEEP_SET_UP"] = "as if in the sandbox"
            return subprocess.run(["bash", "-c", code], env=env, capture_output=True, text=True, check=True).stdout

    return Converted


@pytest.mark.parametrize(
    ("directives", "expected"),
    [
        (
            "--nodes=2 --gpus-per-node=4|--ntasks-per-node 4 # ranks|--time=12:00:00|--account=p|--mem=64GB",
            "--account=p --nodes=2 --ntasks-per-node=4 --cpus-per-task=1 --mem=64G --time=00:20:00 --gpus-per-node=4",
        ),
        (
            "-N2 -n 4 -c8|-p gpu -q 'short' -t 5:30|--gres=gpu:a100:2,nvme:10|-J name -o %j.out|--mem-per-cpu=512",
            "--partition=gpu --qos=short --nodes=2 --ntasks-per-node=2 --cpus-per-task=8 --mem=8G "
            "--gres=gpu:a100:2,nvme:10 --time=00:06:00",
        ),
        (
            "--gres gpu|--part=a,b|--exclusive|--reservation=r -x n1|--mail-type=END|--signal=USR1@90|-t 0-0:10",
            "--partition=a,b --nodes=1 --ntasks-per-node=1 --gres=gpu:1 --time=00:10:00 "
            "--reservation=r -xn1 --exclusive",
        ),
        (
            "--nodes=2-4|-G v100:4|--ntasks-per-gpu=1|--cpus-per-gpu=3|--mem-per-gpu=2G|-C a&b|-t 2-0",
            "--constraint=a&b --nodes=2 --ntasks-per-node=2 --cpus-per-task=3 --time=00:20:00 --gpus=v100:4 "
            "--mem-per-gpu=2G",
        ),
        ("--mem=0", "--nodes=1 --ntasks-per-node=1 --time=00:20:00"),
    ],
)
def test_the_request_is_the_scripts_with_a_short_time_limit(convert, directives, expected):
    lines = "".join(f"#SBATCH {line}\n" for line in directives.split("|"))
    made = convert(f"#!/bin/bash\n##SBATCH --nodes=9\n{lines}srun python t.py\n#SBATCH --nodes=7\n")
    assert " ".join(made.run.allocation.options) == expected
    assert "script_ignored_directive" in ids(made.notes)


@pytest.mark.parametrize(
    ("directives", "body", "command", "launcher", "ranks"),
    [
        ("-N2 --ntasks-per-node=4", "srun -l --cpu-bind none python t.py -l", "python t.py -l", "srun", 8),
        ("-N2", "srun python t.py", "python t.py", "srun", 2),
        ("-N2", "srun --ntasks-per-node=4 python t.py", "python t.py", "srun", 8),
        ("-N2 -n8", "srun --mpi=pmix python t.py", "srun --mpi=pmix python t.py", "mpi", 8),
        ("-N2", "time python t.py >log 2>&1", "python t.py", "none", 1),
        ("-N2", "srun -K torchrun --nproc_per_node=$N t.py", "torchrun --nproc_per_node=$N t.py", "torchrun", 8),
        ("-N1", "N=2\ntorchrun --nproc_per_node=$N t.py", "torchrun --nproc_per_node=$N t.py", "torchrun", 2),
        ("-N2", "S='-K -W 9'\nC='accelerate launch t.py'\nsrun $S $C | tee log", "$C", "torchrun", 8),
        ("-N2 -n4", "mpirun python t.py", "mpirun python t.py", "mpi", 4),
        ("-N1", "python prepare.py a b\npython -V\npython t.py\npython eval.py c", "python t.py", "none", 1),
    ],
)
def test_the_training_keeps_its_number_of_processes(convert, directives, body, command, launcher, ranks):
    made = convert(f"#SBATCH --gpus-per-node=4 {directives}\n{body}\n")
    assert (made.config["command"], made.run.launcher, made.run.record.ranks) == (command, launcher, ranks)
    assert made.run.script.endswith(f"\\\n  {command}\n")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "body",
    [
        'cd "$SLURM_SUBMIT_DIR/sub" && A=1 ../train x \\\n  --fmt "{{ x }} {% y" \\\n  \'a  b\'  # it\'s\necho done >x',
        "export A=1\nB=$A$A\nexport A=2 B\nfalse\nL=(a # don't\n  'b c')\n./train x \"${L[@]}\" ${#L[@]} &\nwait",
        "set -euo pipefail\nexport A='x y'\ncat >v <<END\nB=$A's\nEND\n./train x \"$(cat v)\"",
        "N=3\nfor lr in 1; do\n  if true; then ./train x $lr $N; fi\ndone",
        'N=3\ngo() {\n  ./train x "$1" $N\n}\nexport B=5\ngo a',
        'cd "$(dirname "$0")/sub"\nMASTER_PORT=1; N=2\n../train x $MASTER_PORT $N',
        "#SBATCH --array=4-6%1 --export=ALL,A=7\n./train x $SLURM_ARRAY_TASK_ID",
    ],
)
def test_the_program_gets_what_the_script_gave_it(convert, write, tmp_path, body, line_end):
    write("code/train", SHOW)
    (tmp_path / "code/train").chmod(0o755)
    (tmp_path / "code/sub").mkdir()
    script = f"#!/bin/bash\n{body}\n"
    write("code/job.sh", script)
    env = {"PATH": "/usr/bin:/bin", "SLURM_SUBMIT_DIR": str(tmp_path / "code"), "SLURM_ARRAY_TASK_ID": "4"}
    env |= {"A": "7"} if "--export" in body else {}
    expected = subprocess.check_output(["bash", "job.sh"], cwd="code", env=env, text=True)

    assert convert(script.replace("\n", line_end).encode()).output() == expected
    assert {path.name for path in (tmp_path / "study").iterdir()} == {"Snakefile", "config.yaml", "local", "slurm"}


def test_modules_and_variables_leave_the_set_up_only_where_order_does_not_matter(convert):
    made = convert("""\
        #!/bin/bash -le
        module purge
        ml gcc/12 cuda
        export HF_HOME=/data
        source ~/.bashrc
        module load nccl
        export NCCL_DEBUG=INFO SEED=007
        source venv/bin/activate
        python t.py
    """)
    assert (made.config["login_shell"], made.config["module_purge"]) == (True, True)
    assert made.config["modules"] == ["gcc/12", "cuda"]
    kept = ["export HF_HOME=/data", "source ~/.bashrc", "module load nccl", "source venv/bin/activate"]
    assert made.config["setup"][2:] == kept
    assert made.config["env"] == {"NCCL_DEBUG": "INFO", "SEED": "007"}


def test_whatever_is_left_out_is_named_with_its_line(convert):
    made = convert("""\
        #SBATCH --mail-user=a@b.org --array=1-9
        nvidia-smi
        rm -rf checkpoints
        sbatch --dependency=afterany:$SLURM_JOB_ID job.sh
        trap 'scontrol requeue $SLURM_JOB_ID' USR1
        python t.py $1 >train.log
        cp -r out /archive
    """)
    assert made.config["setup"][2:] == [
        "export SLURM_ARRAY_TASK_ID={{ task }} SLURM_ARRAY_JOB_ID=$SLURM_JOB_ID",
        "set +e +o pipefail; trap - ERR",
        "rm -rf checkpoints",
    ]
    expected = [
        ("script_options_left_out", {"where": "code/job.sh", "options": ["--mail-user"]}),
        ("script_job_array", {"where": "code/job.sh", "task": 1}),
        ("script_printing_left_out", {"where": "code/job.sh", "lines": [2]}),
        ("script_job_control", {"where": "code/job.sh:4"}),
        ("script_job_control", {"where": "code/job.sh:5"}),
        ("script_argument", {"where": "code/job.sh:6", "argument": "$1"}),
        ("script_redirection", {"where": "code/job.sh:6", "redirection": ">train.log"}),
        ("script_rest_left_out", {"where": "code/job.sh:7"}),
    ]
    assert [note for note in expected if note not in told(made.notes)] == []
    assert all(note in made.printed for note in made.notes)
    assert "# code/job.sh:4: " in made.text


@pytest.mark.parametrize(
    "line",
    [
        "export WANDB_API_KEY=SECRET",
        "export A=1 HF_TOKEN='SECRET' B=2",
        'MY_TOKEN="${MY_TOKEN:-SECRET}"',
        "if true; then\n  db_password=SECRET\nfi",
        "wandb login --relogin SECRET",
        "huggingface-cli login --token SECRET",
        "X=hf_SECRET",
        'export DB_PASSWORD="a\\$SECRET"',
        "python train.py --api-key \\\n  SECRET",
        "git clone https://me:SECRET@example.org/r",
        'curl -H "Authorization: Bearer SECRET" example.org',
        "docker login -u me -p SECRET",
        "cat >c.yaml <<END\napi_key: SECRET\nEND",
        "python train.py --hub-token=SECRET logger.api_key=SECRET",
        "API_KEY=SECRET python train.py --id SECRET",
        "#SBATCH --export=ALL,API_TOKEN=SECRET",
    ],
)
def test_a_credential_is_never_written_or_printed(convert, line):
    made = convert(f"{line.replace('SECRET', SECRET)}\npython t.py\n")
    assert SECRET not in made.text + made.printed + made.run.script
    assert "script_credential" in ids(made.notes)


def test_what_only_sounds_like_a_credential_stays(convert):
    command = "python t.py --eos_token '<|endoftext|>' --sort-key length --max_tokens 4096 --key_file ~/k --num_pass 2"
    made = convert(f"export HF_TOKEN=$(cat ~/.token) TOKENIZERS_PARALLELISM=false\nKEY=text\n{command}\n")
    assert (made.config["command"], "script_credential" in ids(made.notes)) == (command, False)


def test_the_folder_of_submission_is_the_one_that_has_the_program(convert, write):
    write("src/t.py", "")
    assert convert("cd src\npython t.py\n", "jobs/slurm/job.sh").config["setup"][0] == "cd .."


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (b"", "is empty"),
        ("python t.py".encode("utf-16"), "saved as UTF-8"),
        (b"# \xe4\npython \xe4.py", "job.sh:2: is not UTF-8"),
        (b"#!/bin/csh\npython t.py", "job.sh:1: is not a script for bash"),
        (b"echo a\nsbatch job.sh", "starts no program"),
        (b"#SBATCH -N $N\npython t.py", "`--nodes=\\$N` is not a number"),
        (b"#SBATCH -J 'a\npython t.py", "job.sh:1: has a quote that is never closed"),
        (b"#SBATCH -N1\n#SBATCH hetjob\npython t.py", "job.sh:2: 'hetjob' is no option"),
        (b'\npython t.py "a', "job.sh:2: opens a"),
    ],
)
def test_a_script_that_cannot_be_used_is_refused_and_nothing_is_written(convert, tmp_path, script, said):
    with pytest.raises(ProfsweepError, match=said):
        convert(script)
    assert not (tmp_path / "study").exists()
