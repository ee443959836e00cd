# Snakemake's settings for `--profile slurm`. Resources, accounts and queues are in the study's config.yaml.
executor: slurm
jobs: 1000 # `slurm.max_queued` in config.yaml or the site recipe is the cap that counts
local-cores: 2 # analyses that run side by side on the login node
keep-going: true
scheduler: greedy
latency-wait: 60
seconds-between-status-checks: 1 # looks at files; Slurm itself is asked less often
# profsweep locks the study and knows what is stale.
nolock: true
drop-metadata: true
