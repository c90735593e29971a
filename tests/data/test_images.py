import numpy as np
import pytest
from PIL import Image

from mutamorph.core.errors import MutamorphError
from mutamorph.data.images import read_image
from tests.references import to_image, to_pixels
from tests.toys import pictures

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
        ("clear.png", Image.new("RGBA", (4, 4)), {}, Image.new("RGB", (4, 4), "white")),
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
