# summary.csv, points.csv and report.html are rebuilt by every invocation, whatever has failed. Snakemake runs no rule
# after a failed one, so the handlers do the work, and the rule only gathers the runs.
rule collect:
    input:
        pipeline.analysed_runs,
    output:
        touch(pipeline.path("gathered")),
    localrule: True


onsuccess:
    pipeline.collect()


onerror:
    pipeline.collect()
