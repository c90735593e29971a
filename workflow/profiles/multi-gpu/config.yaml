# One network job on each visible card. `--resources gpu=N` with more than there are shares them.
cores: all
retries: 1
keep-going: true
rerun-incomplete: true
