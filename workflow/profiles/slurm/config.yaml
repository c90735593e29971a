# Add your site's names with `--default-resources slurm_partition=P slurm_account=A`.
executor: slurm
jobs: 200
# Each retry doubles a job's memory and time.
retries: 2
keep-going: true
rerun-incomplete: true
latency-wait: 60
resources:
  # At once, in all. On a cluster without GPUs, pass `--resources gpu=0`.
  gpu: 200
