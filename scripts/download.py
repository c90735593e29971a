"""Downloads one split of a torchvision data set."""

from mutamorph.runner.job import job
from mutamorph.subjects.formats.downloads import download

with job(snakemake) as settings:
    download(settings["name"], settings["split"])
