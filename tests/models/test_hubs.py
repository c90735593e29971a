"""A hub's model must get, and give, what it does in its own library."""

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import models

from mutamorph.api.subject import GivenSubject
from mutamorph.core.errors import MutamorphError
from mutamorph.data.batches import device
from mutamorph.models.networks.hubs import timm_preprocessing
from mutamorph.models.preprocess import preprocess
from mutamorph.models.settings import PreprocessConfig
from mutamorph.models.transforms import from_processor
from mutamorph.subjects.configured import ConfiguredSubject

timm, library = pytest.importorskip("timm"), pytest.importorskip("transformers")
FAMILIES = library.models.auto.modeling_auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES
# One needs a compiled package, and the other answers questions about an image.
CANNOT_BE_BUILT = {"dinat", "nat", "shieldgemma2", "vit_hybrid"}
BATCHED = {"vit", "deit", "beit", "convnext", "resnet", "swin", "dinov2", "clip", "timm_wrapper"}
SMALL = {
    **dict.fromkeys(("num_hidden_layers", "num_self_attends_per_block", "n_layer"), 1),
    **dict.fromkeys(("d_latents", "n_embd", "intermediate_size", "num_latents"), 16),
}
SPECIAL = {
    "efficientnet": {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128},
    "cvt": {"embed_dim": [8, 12, 12]},
    "imagegpt": {"vocab_size": 5},
    "perceiver": {"image_size": 32, "d_model": 512},
    "timm_wrapper": {"architecture": "test_resnet"},
}


def photo(height, width):
    """Smooth colours with fine grain, unlike the product's own probe."""
    rng = np.random.default_rng(height)
    coarse = Image.fromarray(rng.integers(30, 226, (5, 7, 3), np.uint8)).resize((width, height))
    return Image.fromarray((coarse + rng.integers(-25, 25, (height, width, 3))).astype(np.uint8))


def batch_of(image):
    return torch.tensor(np.atleast_3d(image)).permute(2, 0, 1)[None]


def model_of(source, preprocess=None, task="classification", **model):
    splits = {"test": ([photo(40, 50)], None)}
    return GivenSubject({"source": source, **model}, splits, preprocess=preprocess, task=task).model


def assert_same_pixels(ours, theirs, config):
    """Pillow rounds to whole grey levels."""
    assert ours.shape == theirs.shape
    gap = float((ours - theirs).abs().max())
    assert gap <= (2.5 / 255 / min(config.std) if config.std else 0)


def tiny(family, folder, **processing):
    config = library.AutoConfig.for_model(family, num_labels=3, **SPECIAL.get(family, {}))
    for part in (config, getattr(config, "vision_config", config)):
        stated = part.to_dict()
        small = {key: size for key, size in SMALL.items() if isinstance(stated.get(key), int)}
        if "depths" in stated:
            small = {"depths": [1] * len(part.depths)}
        elif "hidden_size" in stated and isinstance(stated.get("num_attention_heads"), int):
            small["hidden_size"] = 2 * part.num_attention_heads
        part.update(
            small
            | ({"_out_features": None, "_out_indices": None} if "out_features" in stated else {})
        )
    config.architectures = []
    torch.manual_seed(0)
    network = library.AutoModelForImageClassification.from_config(config).eval()
    network.save_pretrained(folder)
    if family == "timm_wrapper":
        config.pretrained_cfg = network.timm_model.pretrained_cfg
        config.save_pretrained(folder)
    else:
        known = library.models.auto.image_processing_auto.IMAGE_PROCESSOR_MAPPING_NAMES
        names = known.get(family) or known[{"hgnet_v2": "resnet"}.get(family, "vit")]
        name = next(filter(None, names.values() if isinstance(names, dict) else names))
        if family == "perceiver":
            processing["size"] = {"height": 32, "width": 32}
        if family == "imagegpt":
            processing["size"] = {"height": 8, "width": 8}
            processing["clusters"] = [[-1, -1, -1], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
        if family in ("hiera", "swin", "donut-swin", "segformer", "efficientnet"):
            processing.setdefault("size", {"height": 224, "width": 224})
        if family in ("textnet", "convnext", "resnet"):
            processing["size"] = {"shortest_edge": 96}
        getattr(library, name)(**processing).save_pretrained(folder)
    return network, library.AutoImageProcessor.from_pretrained(folder)


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - CANNOT_BE_BUILT))
@torch.no_grad()
def test_every_transformers_family_with_its_own_file_as_weights(family, tmp_path):
    network, processor = tiny(family, tmp_path)
    model = model_of(f"hf:{tmp_path}", weights=tmp_path / "model.safetensors")
    assert family not in BATCHED or model.preprocessing.function is None
    for image in (photo(301, 410), photo(97, 61)):
        inputs = processor(image, return_tensors="pt")
        theirs = torch.cat([values.flatten() for values in inputs.values()])
        assert_same_pixels(model.prepare(batch_of(image)).flatten(), theirs, model.preprocessing)
    same = next(iter(inputs.values())) if len(inputs) == 1 else theirs[None]
    found = model.scores(same.to(device())).cpu()
    torch.testing.assert_close(found, network(**inputs)[0], atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    "processing",
    [
        {"do_rescale": False},
        {"rescale_factor": 1 / 127.5},
        {"do_normalize": False},
        {"resample": 1},
    ],
)
def test_a_processors_own_settings_are_followed(processing, tmp_path):
    _, processor = tiny("vit", tmp_path, **processing)
    model, image = model_of(f"hf:{tmp_path}"), photo(120, 90)
    theirs = processor(image, return_tensors="pt")["pixel_values"]
    assert_same_pixels(model.prepare(batch_of(image)), theirs, model.preprocessing)


def test_keys_cannot_drop_a_processors_other_steps_in_silence(tmp_path):
    tiny("mobilevit", tmp_path)
    with pytest.raises(MutamorphError, match=r"preprocess\.resize: this model's own"):
        model_of(f"hf:{tmp_path}", {"resize": 64})


def test_problem_type_is_read(tmp_path):
    network, _ = tiny("vit", tmp_path)
    network.config.problem_type = "multi_label_classification"
    network.save_pretrained(tmp_path)
    with pytest.raises(MutamorphError, match="`task: multilabel`"):
        model_of(f"hf:{tmp_path}", task=None)
    assert model_of(f"hf:{tmp_path}", task="multilabel").width == 3


def test_revision_reaches_the_weights_and_the_processor(tmp_path):
    snapshots = tmp_path / "models--us--net" / "snapshots"
    tiny("vit", snapshots / ("a" * 40))
    network, processor = tiny("vit", snapshots / ("b" * 40), image_mean=[0.1] * 3)
    network.classifier.bias.data += torch.arange(3)
    network.save_pretrained(snapshots / ("b" * 40))
    (snapshots.parent / "refs").mkdir()
    (snapshots.parent / "refs" / "main").write_text("a" * 40)
    where = {"revision": "b" * 40, "cache_dir": str(tmp_path), "local_files_only": True}
    model, image = model_of("hf:us/net", arguments=where), photo(224, 224)
    wanted = network(**processor(image, return_tensors="pt")).logits
    torch.testing.assert_close(
        model.scores(model.prepare(batch_of(image).to(device()))).cpu(), wanted
    )


@pytest.mark.parametrize(("family", "most"), [("roberta", 18), ("mpnet", 18), ("bert", 20)])
def test_a_long_text_keeps_as_many_tokens_as_the_model_takes(family, most, tmp_path):
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = {word: index for index, word in enumerate(["<s>", "<pad>", "?", "good", "bad"])}
    core = Tokenizer(models.WordLevel(words, unk_token="?"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = library.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", padding_side="left"
    )
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "max_position_embeddings": 20}
    config = library.AutoConfig.for_model(family, vocab_size=5, num_hidden_layers=1, **sizes)
    network = library.AutoModelForSequenceClassification.from_config(config).eval()
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path)
    texts = ["good bad " * 30, "bad"]
    (tmp_path / "t.csv").write_text("\n".join(["text", *texts]))
    data = {"format": "text", "test": str(tmp_path / "t.csv")}
    subject = ConfiguredSubject({"data": data, "model": {"source": f"hf:{tmp_path}"}})
    alone = [torch.tensor([tokenizer(text)["input_ids"][:most]]) for text in texts]
    wanted = torch.cat([network(tokens).logits for tokens in alone])
    torch.testing.assert_close(subject.model.score_all(subject.inputs("test")), wanted)


def test_every_distinct_data_config_of_timm():
    """They differ in a geometry and in a scale of colours, so each of either is met once."""
    configs = [
        timm.data.resolve_data_config(pretrained_cfg=timm.get_pretrained_cfg(name).to_dict())
        for name in timm.list_pretrained()
    ]
    geometry = ("input_size", "crop_pct", "crop_mode", "interpolation")
    distinct = {
        str([config[key] for key in keys]): config
        for keys in (geometry, ("mean", "std"))
        for config in configs
    }
    assert len(distinct) > 100
    image = photo(131, 170)
    for config in distinct.values():
        if (channels := config["input_size"][0]) != 3:
            continue
        steps = from_processor(*timm_preprocessing(config, {}), PreprocessConfig(), channels)
        theirs = timm.data.create_transform(**config)(image)
        assert_same_pixels(preprocess(batch_of(image), steps)[0], theirs, steps)
        is_usual = config["crop_mode"] != "border" and len(set(config["input_size"][1:])) == 1
        assert not is_usual or steps.function is None, config


def test_timm_follows_in_chans_and_img_size(tmp_path):
    arguments = {"in_chans": 1, "img_size": 64}
    network = timm.create_model("test_vit", **arguments).eval()
    torch.save(network.state_dict(), tmp_path / "w.pt")
    model = model_of("timm:test_vit", weights=tmp_path / "w.pt", arguments=arguments)
    config = timm.data.resolve_data_config(arguments | {"mean": [0.5], "std": [0.5]}, model=network)
    theirs = timm.data.create_transform(**config)(photo(80, 90).convert("L"))
    assert_same_pixels(model.prepare(batch_of(photo(80, 90)))[0], theirs, model.preprocessing)


def test_fine_tuning_starts_from_torchvisions_weights_and_input(monkeypatch):
    published = models.googlenet(init_weights=False).state_dict()
    monkeypatch.setattr(models.GoogLeNet_Weights, "get_state_dict", lambda *_, **__: published)
    subject = GivenSubject("torchvision:googlenet", {"test": ([photo(40, 50)] * 2, [0, 1])})
    network = subject.build().network
    assert (network.transform_input, network.fc.out_features) == (True, 2)
    assert torch.equal(network.conv1.conv.weight, published["conv1.conv.weight"])


@pytest.mark.parametrize(("name", "has_aux"), [("googlenet", False), ("inception_v3", True)])
def test_fine_tuned_inceptions_keep_transform_input(name, has_aux, tmp_path):
    options = {"transform_input": True, "aux_logits": has_aux, "init_weights": False}
    torch.save(models.get_model(name, num_classes=4, **options).state_dict(), tmp_path / "w.pt")
    model = model_of(f"torchvision:{name}", {"resize": [80, 80]}, weights=tmp_path / "w.pt")
    assert (model.network.transform_input, model.width) == (True, 4)
