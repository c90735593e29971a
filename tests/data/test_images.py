import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.datasets.folder import pil_loader

import mutamorph
from mutamorph.core.dataset import Decoding
from mutamorph.core.errors import MutamorphError
from mutamorph.data.batches import each_input, read_batches
from mutamorph.data.images import read_image
from tests.data.reading import read
from tests.references import to_image, to_pixels
from tests.toys import pictures, save_pictures

COLOUR = to_image(pictures(1, (24, 32))[0])
GREY = COLOUR.convert("L")
PALETTE = COLOUR.quantize(64)
DEEP = Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257)
ROTATED = Image.Exif()
ROTATED[0x0112] = 6


@pytest.mark.parametrize(
    ("name", "awkward", "options", "clean"),
    [
        ("exif.png", COLOUR.rotate(90, expand=True), {"exif": ROTATED}, COLOUR),
        ("palette.png", PALETTE, {}, PALETTE.convert("RGB")),
        ("palette.gif", PALETTE, {}, PALETTE.convert("RGB")),
        ("alpha.png", COLOUR.convert("RGBA"), {}, COLOUR),
        ("grey with alpha é.PNG", GREY.convert("LA"), {}, GREY),
        ("cmyk.tif", COLOUR.convert("CMYK"), {}, COLOUR),
        ("16 bit.png", DEEP, {}, GREY),
        ("16 bit.tif", DEEP, {}, GREY),
        ("float.tif", Image.fromarray(np.asarray(GREY) / np.float32(255)), {}, GREY),
        ("alpha.tif", COLOUR.convert("RGBA"), {}, COLOUR),
        ("16 bit.pgm", DEEP.convert("I"), {}, GREY),
    ],
)
def test_an_awkward_image_has_the_pixels_of_its_clean_equivalent(
    tmp_path, name, awkward, options, clean
):
    awkward.save(tmp_path / name, **options)
    np.testing.assert_array_equal(read_image(tmp_path / name), to_pixels(clean))


def test_a_24_megapixel_photo_shrinks_to_max_side(tmp_path):
    COLOUR.resize((6000, 4000), Image.Resampling.BILINEAR).save(tmp_path / "big.JPG", exif=ROTATED)
    pixels = read_image(tmp_path / "big.JPG", 512)
    expected = COLOUR.resize((512, 341), Image.Resampling.BILINEAR).rotate(-90, expand=True)
    assert np.abs(pixels - to_pixels(expected).astype(int)).mean() < 2


def test_a_decompression_bomb_is_refused_with_its_size_and_the_limit(tmp_path):
    for side, size in [(13_000, "13000 x 13000"), (20_000, "400000000")]:
        Image.new("1", (side, side)).save(tmp_path / "bomb.png")
        with pytest.raises(MutamorphError, match=f"bomb.png is too large.*{size}.*150,000,000"):
            read_image(tmp_path / "bomb.png")


@pytest.mark.parametrize("kept", [0, 30, 700])
def test_a_broken_image_is_named(tmp_path, kept):
    COLOUR.resize((99, 99)).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:kept])
    with pytest.raises(MutamorphError, match=r"cut\.jpg cannot be read"):
        read_image(tmp_path / "cut.jpg")


def decoded(folder, **data):
    return [pixels for _, pixels in each_input(read_batches(read("folder", folder, **data)))]


def test_all_unreadable_files_are_named_at_once(tmp_path):
    save_pictures(tmp_path, [f"{n}.png" for n in range(9)])
    for n in range(2, 9):
        (tmp_path / f"{n}.png").write_bytes((tmp_path / f"{n}.png").read_bytes()[: n % 2 * 90])
    with pytest.raises(MutamorphError, match="7 images") as caught:
        list(read_batches(read("folder", tmp_path), np.arange(3)))
    assert [f"{n}.png" in str(caught.value) for n in range(9)] == [False] * 2 + [True] * 7


@pytest.mark.parametrize(
    ("name", "dtype", "channels", "black", "white"),
    [
        ("png", np.uint16, 1, 0, 4095),
        ("png", np.uint16, 3, 0, 4095),
        ("tif", np.uint16, 3, 0, 1023),
        ("tif", np.int16, 1, -1024, 3071),
        ("tif", np.int32, 1, 0, 255),
        ("tif", np.int32, 1, 0, 10**6),
        ("tif", np.float32, 1, -3, 700),
    ],
)
def test_deep_images_need_their_range_and_share_it(tmp_path, name, dtype, channels, black, white):
    expected = pictures(2, channels=channels)
    expected[0] //= 8
    for row, pixels in enumerate(expected):
        values = np.rint(black + pixels * ((white - black) / 255)).astype(dtype)
        cv2.imwrite(str(tmp_path / f"{row}.{name}"), values[::-1].transpose(1, 2, 0))
    np.testing.assert_array_equal(decoded(tmp_path, pixel_range=[black, white]), expected)
    with pytest.raises(MutamorphError, match=r"Set data\.pixel_range"):
        decoded(tmp_path)
    with pytest.raises(MutamorphError, match=r"outside data\.pixel_range"):
        decoded(tmp_path, pixel_range=[black, white / 2])


@pytest.mark.parametrize("channels", [1, 3])
def test_a_dark_image_takes_the_scale_of_its_16_bit_set(tmp_path, channels):
    expected = pictures(3, channels=channels)
    expected[:2] //= 32
    for row, pixels in enumerate(expected.astype(np.uint16) * 257):
        cv2.imwrite(str(tmp_path / f"{row}.png"), pixels[::-1].transpose(1, 2, 0))
    np.testing.assert_array_equal(decoded(tmp_path), expected)


def seen_by_the_model(images, **options):
    seen = []

    def model(batch):
        seen.extend((batch * 255).round().byte().numpy())
        return torch.ones(len(batch), 2) * 3

    mutamorph.scan(model, images, relations=["hflip"], validity="none", **options)
    return {pixels.tobytes() for pixels in seen}


@pytest.mark.parametrize("given", [np.asarray, list, lambda x: list(map(Image.fromarray, x))])
def test_python_calls_scale_images_in_memory_alike(given):
    expected = pictures(2, channels=1)[:, 0]
    deep = np.rint(expected * (4095 / 255)).astype(np.uint16)
    assert seen_by_the_model(given(deep), pixel_range=(0, 4095)) >= set(map(bytes, expected))
    with pytest.raises(MutamorphError, match="pixel_range"):
        seen_by_the_model(given(deep))


def test_a_dark_float_array_is_not_brightened_on_its_own():
    expected = pictures(2, channels=1)[:, 0]
    expected[0] //= 128
    assert seen_by_the_model(list(expected.astype(float))) >= set(map(bytes, expected))


@pytest.mark.filterwarnings("ignore:Palette images")
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_dropped_as_by_torchvision_or_shows_the_background(tmp_path, mode):
    image = COLOUR.copy()
    image.putalpha(to_image(pictures(1, (24, 32), 1, seed=1)[0]))
    (image := image.convert(mode)).save(path := tmp_path / "a.png")
    plain = np.broadcast_to(read_image(path), (3, 24, 32))
    np.testing.assert_array_equal(plain, to_pixels(pil_loader(str(path))))
    over = Image.alpha_composite(Image.new("RGBA", image.size, "teal"), image.convert("RGBA"))
    found = read_image(path, None, Decoding(background="teal"))
    np.testing.assert_allclose(found.astype(int), to_pixels(over.convert("RGB")), atol=1)
    assert found.tobytes() in seen_by_the_model([path], background="teal")


@pytest.mark.parametrize("mode", ["RGBA", "RGBX"])
def test_a_fourth_band_is_refused(tmp_path, mode):
    Image.merge(mode, [*COLOUR.split(), GREY]).save(tmp_path / "infrared.tif")
    with pytest.raises(MutamorphError, match=r"infrared\.tif has 4 bands"):
        decoded(tmp_path)
