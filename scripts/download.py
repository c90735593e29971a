"""Downloads one split of a torchvision data set."""

from mutamorph.data.formats.downloads import download
from mutamorph.runner.job import job

with job(snakemake) as settings:
    download(settings["name"], settings["split"])
