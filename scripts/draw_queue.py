"""Makes thumbnails of the labelling queue, for the report."""

from mutamorph.data.settings import DataSpec
from mutamorph.data.splits import read_split
from mutamorph.runner.job import job
from mutamorph.stages.rank.pictures import draw_queue
from mutamorph.tables import ResultTable

with job(snakemake) as settings:
    data = read_split(DataSpec(**settings["data"]), "test")
    draw_queue(data, ResultTable.load(snakemake.input.queue)).save(snakemake.output[0])
