"""A follow-up as a user would make it: with Pillow and OpenCV, one image at a time."""

from PIL import Image, ImageEnhance

from tests.references import REFERENCES

# The tests' versions of these also check their result, which would slow a baseline down.
_STEPS = REFERENCES | {
    "brightness": lambda image: ImageEnhance.Brightness(image).enhance(0.8),
    "sharpness": lambda image: ImageEnhance.Sharpness(image).enhance(0.8),
    "contrast": lambda image: ImageEnhance.Contrast(image).enhance(0.8),
    "saturation": lambda image: ImageEnhance.Color(image).enhance(0.8),
}


def followup(image: Image.Image, composite: str) -> Image.Image:
    for name in filter(None, composite.split("+")):
        image = _STEPS[name](image)
    return image
