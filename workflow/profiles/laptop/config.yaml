# Leaves the machine usable: few jobs at once, within 8 GB.
cores: 4
resources:
  mem_mb: 8000
rerun-incomplete: true
