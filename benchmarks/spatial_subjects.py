"""The detector and the segmenter that the benchmarks test on COCO's photos."""

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.harness import cache_folder, real_data
from mutamorph.data.images import read_image
from mutamorph.data.settings import DataConfig, DataSpec
from mutamorph.data.splits import read_split
from mutamorph.models.preprocess import preprocess
from mutamorph.models.settings import PreprocessConfig

DETECTOR = {
    "task": "detection",
    "model": {"source": "hf:facebook/detr-resnet-50"},
    "preprocess": {"resize": 400},
}
_STEPS = {"resize": 256, "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
_CLASSES, _EPOCHS = 91, 40


def coco(split: str) -> dict[str, str]:
    return {"format": "coco", "test": str(real_data() / f"coco/annotations/instances_{split}.json")}


class Segmenter(nn.Module):
    """A linear head on three stages of a frozen ResNet-18. It answers at an eighth of the size."""

    def __init__(self) -> None:
        import timm

        super().__init__()
        options = {"pretrained": True, "features_only": True, "out_indices": (2, 3, 4)}
        self.backbone = timm.create_model("resnet18.a1_in1k", **options).eval()
        self.heads = nn.ModuleList(nn.Conv2d(width, _CLASSES, 1) for width in (128, 256, 512))

    def forward(self, images: Tensor) -> Tensor:
        return self.scores(self.backbone(images))

    def scores(self, stages: list[Tensor]) -> Tensor:
        parts = [head(stage) for head, stage in zip(self.heads, stages, strict=True)]
        size = parts[0].shape[2:]
        return sum(functional.interpolate(part, size, mode="bilinear") for part in parts)


def segmenter() -> dict:
    """The subject's keys. Its heads are trained once, on the masks of `train2017`."""
    if not (path := cache_folder() / "segmenter.safetensors").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        save_file(_trained().heads.state_dict(), path)
    model = {"source": f"{__file__}:load", "arguments": {"path": str(path)}}
    return {"task": "segmentation", "model": model, "preprocess": _STEPS}


def load(path: str) -> Segmenter:
    network = Segmenter()
    network.heads.load_state_dict(load_file(path))
    return network


def _trained() -> Segmenter:
    torch.manual_seed(0)
    spec = DataSpec(data=DataConfig(**coco("train2017")), task="segmentation")
    data, network, examples = read_split(spec, "test"), Segmenter(), []
    for file, label in zip(data.items, data.labels, strict=True):
        pixels = torch.from_numpy(read_image(file))[None]
        image = preprocess(pixels, PreprocessConfig(**_STEPS, channels=3))
        mask = torch.from_numpy(label.load().pixels).float()[None, None]
        for own, classes in ((image, mask), (image.flip(3), mask.flip(3))):
            with torch.no_grad():
                stages = network.backbone(own)
            small = functional.interpolate(classes, stages[0].shape[2:], mode="nearest-exact")
            examples.append((stages, small[0].long()))
    optimiser = torch.optim.AdamW(network.heads.parameters(), 3e-3, weight_decay=0.1)
    steps = _EPOCHS * len(examples)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    for at in torch.randint(len(examples), (steps,)):
        stages, classes = examples[at]
        optimiser.zero_grad()
        functional.cross_entropy(network.scores(stages), classes, ignore_index=-1).backward()
        optimiser.step()
        schedule.step()
    return network
