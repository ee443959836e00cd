"""A real Slurm cluster on loopback, inside one folder: two nodes, each with four GPUs that can be scheduled."""

import os
import secrets
import shutil
import socket
import stat
import subprocess

from tests.rig.waiting import free_ports, wait_for

NODES = ("n1", "n2")
CLIENTS = ("sacct", "sacctmgr", "salloc", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun", "sshare")
SERVERS = ("munged", "mariadbd", "slurmdbd", "slurmctld", "slurmd")


class Cluster:
    """`partitions` lists the default first. `gpu_types` gives each node four GPUs of each type.

    With `qos`, Slurm enforces accounts and QOS: it knows those names, and the account `project`. `other_gres` are
    counted resources such as `ipu:4`. `prefix` holds a Slurm from .ci/unpack-slurm, to use in place of that on PATH.
    With `kills_over_memory`, Slurm counts a job's memory each second, shared pages once, and holds it to its `--mem`.
    """

    def __init__(
        self,
        folder,
        accounting=True,
        partitions=("gpu", "cpu"),
        gpu_types=(),
        features=(),
        cpus=8,
        qos=(),
        other_gres=(),
        prefix=None,
        kills_over_memory=False,
    ):
        self.kills_over_memory = kills_over_memory
        self.qos, self.other_gres = qos, other_gres
        self.folder, self.prefix = folder, prefix
        self.accounting = accounting
        self.partitions, self.gpu_types, self.features, self.cpus = partitions, gpu_types, features, cpus
        self.daemons = {}

    @staticmethod
    def missing():
        if absent := [name for name in (*SERVERS, "sbatch") if not shutil.which(name)]:
            return f"needs Slurm with accounting; not on PATH: {', '.join(absent)}"
        return None if os.geteuid() == 0 else "needs root to start slurmd"

    @property
    def env(self):
        """The current environment, with Slurm's commands aimed at this cluster."""
        return {**os.environ, "PATH": f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}

    def run(self, *command, check=True):
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120)
        if check and done.returncode:
            raise RuntimeError(f"{command}: {done.stderr}{done.stdout}")
        return done.stdout.strip()

    def jobs(self, *columns):
        """What sacct knows of every job so far, as dicts."""
        listing = self.run("sacct", "-XnPD", "--starttime=now-1day", f"--format={','.join(columns)}")
        return [dict(zip(columns, line.split("|"), strict=True)) for line in listing.splitlines()]

    def start_now(self, job):
        """Slurm makes a requeued job wait two minutes. A few seconds let the order to kill its last run pass."""
        wait_for(lambda: self.run("squeue", "-hj", job, "-o%T") == "PENDING", f"job {job} to be requeued")
        self.run("scontrol", "update", f"jobid={job}", "starttime=now+8")

    def start(self):
        here = self.folder
        here.chmod(0o755)
        for name in ("bin", "dev", "state", *NODES):
            (here / name).mkdir()
        database_port, dbd_port, *ports = free_ports(3 + len(NODES))
        self._configure(dbd_port, *ports)

        (here / "munge.key").write_bytes(secrets.token_bytes(128))
        (here / "munge.key").chmod(0o600)
        munge_files = [f"--{kind}-file={here}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self._spawn("munged", "munged", "--foreground", "--force", f"--socket={here}/munge.sock", *munge_files)
        wait_for((here / "munge.sock").exists, "munged")
        if self.accounting:
            self._start_accounting(database_port, dbd_port)
        self._spawn("slurmctld", "slurmctld", "-D")
        for node in NODES:
            self.start_node(node)
        idle = ("sinfo", "-h", "-t", "idle", "-p", self.partitions[0], "-o", "%D")
        wait_for(lambda: self.run(*idle, check=False) == str(len(NODES)), "idle nodes")

    def start_node(self, node):
        self._spawn(node, "slurmd", "-D", "-N", node, "-d", self._program("slurmstepd"))

    def stop(self):
        if "slurmctld" in self.daemons and (jobs := self.run("squeue", "-h", "-o", "%A", check=False).split()):
            self.run("scancel", *jobs, check=False)
            wait_for(lambda: not self.run("squeue", "-h", check=False), "cancelled jobs to end")
        while self.daemons:
            _, daemon = self.daemons.popitem()
            daemon.kill()
            daemon.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _program(self, name):
        return (self.prefix and shutil.which(name, path=self.prefix / "bin")) or shutil.which(name)

    def _spawn(self, name, program, *arguments):
        command = [self._program(program), *arguments]
        with (self.folder / f"{name}.log").open("a") as log:
            env = {**os.environ, "SLURM_CONF": str(self.folder / "slurm.conf")}
            self.daemons[name] = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _configure(self, dbd_port, controller_port, *node_ports):
        here, host = self.folder, socket.gethostname().split(".")[0]
        kinds = self.gpu_types or [""]
        gres = []
        for index, kind in enumerate(kinds):
            for number in range(4 * index, 4 * index + 4):
                os.mknod(here / "dev" / f"gpu{number}", stat.S_IFCHR | 0o666, os.stat(os.devnull).st_rdev)
            gres.append(f"Name=gpu {kind and f'Type={kind} '}File={here}/dev/gpu[{4 * index}-{4 * index + 3}]\n")
        gres += ["Name={} Count={} Flags=CountOnly\n".format(*entry.split(":")) for entry in self.other_gres]
        (here / "gres.conf").write_text("".join(gres))

        settings = {
            "ClusterName": "rig",
            "SlurmctldHost": f"{host}(127.0.0.1)",
            "SlurmctldPort": controller_port,
            "SlurmUser": "root",
            "AuthInfo": f"socket={here}/munge.sock",
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "StateSaveLocation": here / "state",
            "SlurmdSpoolDir": here / "%n",
            "SlurmctldPidFile": here / "slurmctld.pid",
            "SlurmdPidFile": here / "%n.pid",
            "ProctrackType": "proctrack/linuxproc",
            "TaskPlugin": "task/none",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_Core_Memory",
            "SchedulerParameters": "sched_interval=1,batch_sched_delay=0,bf_interval=2",
            "SlurmdParameters": "config_overrides",
            "MpiDefault": "none",
            "GresTypes": ",".join(["gpu", *(entry.partition(":")[0] for entry in self.other_gres)]),
            "DefMemPerCPU": 500,
            "ReturnToService": 2,
            "KillWait": 20,
            "PreemptType": "preempt/partition_prio",
            "PreemptMode": "REQUEUE",
        }
        if self.prefix:
            settings["PluginDir"] = self.prefix / "lib/slurm-wlm"
            (here / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
        if self.accounting:
            settings |= {
                "JobAcctGatherType": "jobacct_gather/linux",
                "AccountingStorageType": "accounting_storage/slurmdbd",
                "AccountingStorageHost": "127.0.0.1",
                "AccountingStoragePort": dbd_port,
                "AccountingStoragePass": here / "munge.sock",
                "AccountingStorageTRES": "gres/gpu",
                "AccountingStoreFlags": "job_comment",
            }
        if self.kills_over_memory:
            settings |= {"JobAcctGatherParams": "UsePss,OverMemoryKill", "JobAcctGatherFrequency": "task=1"}
        if self.qos:
            settings["AccountingStorageEnforce"] = "associations,limits,qos"
        hardware = f"CPUs={self.cpus} RealMemory={4000 * self.cpus} Gres="
        hardware += ",".join(f"gpu:{kind}:4" if kind else "gpu:4" for kind in kinds)
        hardware += "".join(f",{entry}" for entry in self.other_gres)
        hardware += f" Features={','.join(self.features)}" if self.features else ""
        lines = [f"{key}={value}" for key, value in settings.items()]
        lines += [
            f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={port} {hardware}"
            for node, port in zip(NODES, node_ports, strict=True)
        ]
        lines += [
            f"PartitionName={name} Nodes=ALL MaxTime=1-0 Default={'NO' if index else 'YES'}"
            for index, name in enumerate(self.partitions)
        ]
        lines.append("PartitionName=urgent Nodes=ALL PriorityTier=2")  # its jobs pre-empt all others
        (here / "slurm.conf").write_text("\n".join(lines) + "\n")

        # Snakemake removes SLURM_CONF from a job's environment, but keeps PATH.
        for client in CLIENTS:
            wrapper = here / "bin" / client
            wrapper.write_text(f'#!/bin/sh\nexport SLURM_CONF={here}/slurm.conf\nexec {self._program(client)} "$@"\n')
            wrapper.chmod(0o755)

    def _start_accounting(self, database_port, dbd_port):
        here = self.folder
        # A server that starts deletes the temporary tables in its folder, whoever made them.
        folders = [f"--datadir={here}/db", f"--tmpdir={here}"]
        database = ["--no-defaults", *folders, "--user=root", "--innodb-log-file-size=8M"]
        self.run("mariadb-install-db", *database, "--auth-root-authentication-method=normal", "--skip-test-db")
        reach = [f"--socket={here}/db.sock", f"--port={database_port}"]
        self._spawn("mariadbd", "mariadbd", *database, *reach, "--bind-address=127.0.0.1")
        wait_for(
            lambda: "alive" in self.run("mariadb-admin", "--no-defaults", reach[0], "ping", check=False), "MariaDB"
        )

        settings = {
            "AuthInfo": f"socket={here}/munge.sock",
            "DbdHost": "localhost",
            "DbdAddr": "127.0.0.1",
            "DbdPort": dbd_port,
            "SlurmUser": "root",
            "PidFile": here / "slurmdbd.pid",
            "StorageType": "accounting_storage/mysql",
            "StorageHost": "127.0.0.1",
            "StoragePort": database_port,
            "StorageUser": "root",
        }
        if self.prefix:
            settings["PluginDir"] = self.prefix / "lib/slurm-wlm"
        (here / "slurmdbd.conf").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        (here / "slurmdbd.conf").chmod(0o600)
        self._spawn("slurmdbd", "slurmdbd", "-D")
        wait_for(lambda: self.run("sacctmgr", "-n", "list", "qos", check=False), "slurmdbd")
        if self.qos:
            self.run("sacctmgr", "-i", "add", "cluster", "rig")
            self.run("sacctmgr", "-i", "add", "qos", ",".join(self.qos))
            self.run("sacctmgr", "-i", "add", "account", "project")
            allowed = f"qos=normal,{','.join(self.qos)}"
            self.run("sacctmgr", "-i", "add", "user", "root", "account=project", "defaultaccount=project", allowed)
