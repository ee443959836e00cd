# Snakemake's settings for `--profile local`. The study's own are in its config.yaml.
executor: local
cores: all # for analysis; captures run one at a time
keep-going: true
scheduler: greedy
# profsweep locks the study and knows what is stale.
nolock: true
drop-metadata: true
