"""Where a subject's inputs are, and in what format."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    StrictBool,
    StrictInt,
    StrictStr,
    field_validator,
    model_validator,
)

from mutamorph.core.dataset import Column
from mutamorph.core.settings import Settings, UserFile, one_of
from mutamorph.core.tasks.table import TASKS
from mutamorph.data.formats.registry import FORMATS

Split = Literal["test", "validation", "train"]
TaskName = Annotated[str, one_of(TASKS)]
SPLITS: tuple[Split, ...] = ("test", "validation", "train")


class Shares(Settings):
    test: PositiveFloat = 0.2
    """The test inputs' share."""
    validation: PositiveFloat = 0.2
    """The validation inputs' share."""
    train: PositiveFloat = 0.6
    """The training inputs' share."""


class DataConfig(Settings):
    format: Annotated[str, one_of(FORMATS)]
    """How the inputs are stored."""
    test: str = Field(min_length=1)
    """The inputs to test: a folder or file, or a split's name for `torchvision`."""
    validation: str | None = None
    """Labelled inputs that the model was not trained on. They train the ranker."""
    train: str | None = None
    """The training inputs."""
    shares: Shares = Field(default_factory=Shares)
    """Splits that name the same data get disjoint, stratified parts in these proportions."""
    classes: UserFile | None = None
    """A text file of class names, one a line, in the model's output order."""
    limit: PositiveInt | None = None
    """Use a seeded, stratified sample of this many test inputs."""
    validation_limit: PositiveInt | None = None
    """The same for the validation inputs."""
    train_limit: PositiveInt | None = None
    """The same for the training inputs."""
    labelled: bool = True
    """`false` ignores the test inputs' labels, as for subfolders that are not classes."""
    name: str | None = None
    """`torchvision`: the data set's class, such as `FashionMNIST`."""
    images: str | None = None
    """The folder of the images, where a split names their labels and it is not the usual one."""
    input_column: str | None = None
    """`table`, `text`: the column of file names or of text. Default: `file` or `text`."""
    label_column: str | list[str] | None = None
    """The column of labels, or one column an output. Default: `label`, if there is one."""
    columns: list[str] | None = None
    """`tabular`: the feature columns, in the model's order. Default: all but the labels."""
    categorical: list[str] = Field(default_factory=list)
    """`tabular`: columns that are categories although they hold numbers."""
    categories: dict[str, list[StrictStr | StrictBool | StrictInt | float]] = Field(
        default_factory=dict
    )
    """`tabular`: each category column's values, in the order of the codes that the model takes."""
    pixel_range: tuple[float, float] | None = None
    """The values of black and white in deep or float images, such as `[0, 4095]` for 12 bits."""
    background: str | None = None
    """A colour behind transparent images, such as `white`. Default: transparency is dropped."""
    encoding: str | None = None
    """The encoding of text files and tables. Default: UTF-8, and Latin-1 for `trec`."""

    @property
    def modality(self) -> str:
        return FORMATS[self.format].modality

    @property
    def splits(self) -> list[Split]:
        return [split for split in SPLITS if getattr(self, split)]

    def limit_of(self, split: Split) -> int | None:
        return self.limit if split == "test" else getattr(self, f"{split}_limit")

    @field_validator("pixel_range")
    @classmethod
    def _rises(cls, bounds: tuple[float, float] | None) -> tuple[float, float] | None:
        if bounds and bounds[0] >= bounds[1]:
            raise ValueError("write black's value and then white's larger one, as in [0, 4095]")
        return bounds

    @field_validator("background")
    @classmethod
    def _is_a_colour(cls, colour: str | None) -> str | None:
        if colour is not None:
            from PIL import ImageColor

            try:
                ImageColor.getrgb(colour)
            except ValueError:
                raise ValueError(f"'{colour}' is no colour. Try white or '#808080'") from None
        return colour

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.format == "torchvision" and not self.name:
            raise ValueError("format `torchvision` needs `name`, such as `name: MNIST`")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"'{self.encoding}' is no encoding. Try utf-8 or latin-1") from None
        return self


class DataSpec(Settings):
    """All that a job needs to read a subject's inputs. It names no model."""

    data: DataConfig
    task: TaskName = "classification"
    seed: int = 0
    max_side: int | None = None
    min_side: int = 0
    imagenet_crop: bool = False
    trained_columns: tuple[Column, ...] = ()
    """A table's columns as they were saved with weights that we trained."""
