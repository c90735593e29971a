"""How large an image a model's preprocessing needs. Run as a module, it answers one question."""

import json
import sys

import torch

from mutamorph.core.errors import MutamorphError
from mutamorph.core.usercode import load_object
from mutamorph.models.networks.sources import describe_network
from mutamorph.models.settings import InputSize, ModelConfig, PreprocessConfig
from mutamorph.models.transforms import agrees, first_steps

# A processor that we only call may crop after it resizes, but not by more than this.
_CROP_MARGIN = 1.5


def input_size(model: ModelConfig | None, written: PreprocessConfig) -> InputSize:
    """It loads no weights."""
    if written.function:
        return first_steps(load_object(written.function)).input_size
    if written.resize or model is None:
        return written.input_size
    with torch.random.fork_rng([]):
        built = describe_network(model)
    own, processor = built.preprocess, built.processor
    if processor and own.resize and not agrees(own, processor, own.channels or 3):
        size = own.input_size
        return size._replace(resized=round(_CROP_MARGIN * max(size.resized or 0, size.taken)))
    return written.over(own).input_size


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    try:
        size = input_size(ModelConfig(**asked["model"]), PreprocessConfig(**asked["preprocess"]))
    except MutamorphError as error:
        sys.exit(str(error))
    print("\n" + json.dumps(size))  # Users' code may have printed.
