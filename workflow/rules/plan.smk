# Locks the study, waits for the jobs of an earlier controller, and freezes a spec for each stale run. The lock must
# outlive a job, so a handler does the work, and the checkpoint has Snakemake ask for the runs afterwards.
onstart:
    pipeline.start()


checkpoint plan:
    output:
        touch(pipeline.path("planned")),
    localrule: True


# Both let go of the study. If Snakemake stopped before `collect`, as after Ctrl-C, they first write what has finished.
onsuccess:
    pipeline.finish()


onerror:
    pipeline.finish()
