"""Detectors and segmenters of the hubs, with random weights, against their libraries' own calls."""

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import models

from mutamorph.api.subject import GivenSubject
from mutamorph.core.errors import MutamorphError

PIXELS = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)
IMAGE = Image.fromarray(PIXELS).resize((96, 64))
VALUES = torch.tensor(np.array(IMAGE)).permute(2, 0, 1)[None] / 255


@pytest.fixture(autouse=True)
def seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def answer(model, task, **options):
    subject = GivenSubject(model, {"test": ([IMAGE], None)}, task=task, **options)
    return subject.model.predict(subject.inputs("test"))[0], subject.classes


def spread_out(network):
    """Freshly built networks give every pixel the same answer."""
    for weights in network.parameters():
        if weights.ndim > 1:
            weights.normal_(0, (1.5 / weights[0].numel()) ** 0.5)
    return network.eval()


def test_a_fine_tuned_torchvision_detector(tmp_path):
    name, sizes = "fasterrcnn_mobilenet_v3_large_320_fpn", {"min_size": 64}
    network = models.get_model(name, weights_backbone=None, num_classes=3, **sizes).eval()
    # Frozen batch norm saves no count.
    saved = {key: own for key, own in network.state_dict().items() if "num_batches" not in key}
    torch.save(saved, path := tmp_path / "weights.pt")
    model = {"source": f"torchvision:{name}", "weights": path, "arguments": sizes}
    (found, classes), [wanted] = answer(model, "detection"), network(VALUES)
    assert classes is None
    assert found.labels.tolist() == wanted["labels"].tolist() != []
    np.testing.assert_allclose(found.boxes, wanted["boxes"], atol=1e-3)


def test_a_torchvision_segmenter_with_its_preprocessing_and_names(tmp_path):
    name = "deeplabv3_mobilenet_v3_large"
    network = spread_out(models.get_model(name, weights_backbone=None, aux_loss=True))
    torch.save(network.state_dict(), path := tmp_path / "weights.pt")
    model = {"source": f"torchvision:{name}", "weights": path}
    found, classes = answer(model, "segmentation", preprocess={"resize": 64})
    prepared = models.get_model_weights(name).DEFAULT.transforms(resize_size=64)(VALUES)
    wanted = network(prepared)["out"][0].argmax(0).numpy()
    assert (classes[15], len(np.unique(wanted)) > 1) == ("person", True)
    assert (found.pixels == wanted).mean() > 0.999


@pytest.mark.parametrize(
    ("name", "task", "right"),
    [
        ("ssd300_vgg16", None, "detection"),
        ("fcn_resnet50", "detection", "segmentation"),
        ("resnet18", "segmentation", "classification"),
    ],
)
def test_a_torchvision_model_names_its_task(name, task, right):
    with pytest.raises(MutamorphError, match=f"`task: {right}`"):
        answer(f"torchvision:{name}", task)


def test_boxes_of_a_padding_processor_are_read_as_it_writes_labels(tmp_path):
    library = pytest.importorskip("transformers")
    sizes = dict.fromkeys(("hidden_size", "intermediate_size", "num_attention_heads"), 4)
    config = library.YolosConfig(**sizes, num_hidden_layers=1, num_detection_tokens=1)
    processor = library.YolosImageProcessor(
        size={"max_height": 48, "max_width": 48}, pad_size={"height": 48, "width": 48}
    )
    label = {"image_id": 0, "annotations": [{"bbox": [12, 8, 60, 40], "category_id": 0, "area": 1}]}
    [taught] = processor(IMAGE, annotations=label, return_tensors="pt")["labels"][0]["boxes"]
    model = library.YolosForObjectDetection(config)
    model.bbox_predictor.layers[-1].weight.zero_()
    model.bbox_predictor.layers[-1].bias.copy_(taught.logit())
    for part in (model, processor):
        part.save_pretrained(tmp_path)
    found, _ = answer(f"hf:{tmp_path}", "detection")
    np.testing.assert_allclose(found.boxes, [[12, 8, 72, 48]], atol=1e-3)


def test_the_mask_of_a_cropping_processor_lies_on_its_crop(tmp_path):
    library = pytest.importorskip("transformers")
    sizes = {"hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7, "aspp_out_channels": 8}
    config = library.MobileViTConfig(**sizes, output_stride=8, num_labels=4)
    model = spread_out(library.MobileViTForSemanticSegmentation(config))
    processor = library.MobileViTImageProcessor(size={"shortest_edge": 64}, crop_size=48)
    for part in (model, processor):
        part.save_pretrained(tmp_path)
    found, _ = answer(f"hf:{tmp_path}", "segmentation")
    outputs = model(**processor(IMAGE, return_tensors="pt"))
    wanted = processor.post_process_semantic_segmentation(outputs, [(48, 48)])[0].numpy()
    assert found.extent == (0.25, 0.125, 0.75, 0.875)
    assert len(np.unique(wanted)) > 1
    assert (found.pixels == wanted).mean() > 0.999
