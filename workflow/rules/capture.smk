# The only declared output is a marker, because Snakemake deletes a job's outputs before it runs and when it fails.
# A capture that has recorded its failure exits with 0.
rule capture:
    input:
        pipeline.after_its_trace,
    output:
        touch(pipeline.path("captured/{run}")),
    log:
        pipeline.path("logs/{run}.capture.log"),
    priority: pipeline.place_in_line
    conda:
        "../../envs/nsys.yaml"
    threads: pipeline.capture_threads
    resources:
        queue_slots=1,
        nodes=pipeline.request("nodes"),
        tasks=pipeline.request("tasks"),
        cpus_per_task=pipeline.request("cpus_per_task"),
        mem_mb=pipeline.request("mem_mb"),
        runtime=pipeline.request("minutes"),
        slurm_account=pipeline.request("account"),
        slurm_partition=pipeline.request("partition"),
        qos=pipeline.request("qos"),
        constraint=pipeline.request("constraint"),
        sbatch_args=pipeline.request("extra"),
        # job.sh starts its own tasks, as it does under a plain sbatch. This keeps the executor from wrapping it in srun.
        mpi=0,
    params:
        command=pipeline.command("capture"),
    shell:
        "({params.command}) > {log:q} 2>&1"
