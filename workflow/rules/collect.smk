# A capture or an analysis that has recorded its failure counts as done, so this runs whatever has failed. It runs in
# every invocation. `update` keeps the old files if it fails.
rule collect:
    input:
        pipeline.analysed_runs,
    output:
        summary=update(pipeline.result("summary.csv")),
        points=update(pipeline.result("points.csv")),
        report=update(pipeline.result("report.html")),
        marker=touch(pipeline.path("collected")),
    log:
        pipeline.path("logs/collect.log"),
    localrule: True
    conda:
        "../../envs/nsys.yaml"
    params:
        command=pipeline.collect_command,
    shell:
        "({params.command}) 2> {log:q}"
