"""The image functions of `scipy.misc`, on Pillow."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from PIL import Image

from stillflow.launch.python2 import files

_FILTERS = {"nearest": 0, "lanczos": 1, "bilinear": 2, "bicubic": 3, "cubic": 3}
_CHANNELS = {"RGB": 3, "YCbCr": 3, "RGBA": 4, "CMYK": 4}


def bytescale(data: Any, cmin: Any = None, cmax: Any = None, high: int = 255, low: int = 0) -> Any:
    """Stretch `cmin` to `cmax`, by default the data's own range, over `low` to `high`. Bytes stay as they are."""
    data = np.asarray(data)
    if data.dtype == np.uint8:
        return data
    if not 0 <= low <= high <= 255:
        raise ValueError(f"low and high must be in order between 0 and 255, but they are {low} and {high}.")
    data = data.astype(np.int8) if data.dtype == bool else data
    least, most = data.min() if cmin is None else cmin, data.max() if cmax is None else cmax
    if most < least:
        raise ValueError(f"cmax is {most}, which is below cmin, {least}.")
    stretched = (data - least) * ((high - low) / (float(most - least) or 1)) + low
    return (stretched.clip(low, high) + 0.5).astype(np.uint8)


def _plane(data: Any, high: int, low: int, cmin: Any, cmax: Any, pal: Any, mode: str | None) -> Image.Image:
    if mode == "F":
        return Image.fromarray(data.astype(np.float32))
    if mode == "1":
        return Image.fromarray(data > high)
    if mode == "I":
        least, most = data.min() if cmin is None else cmin, data.max() if cmax is None else cmax
        return Image.fromarray(((data * 1.0 - least) * (high - low) / (most - least) + low).astype(np.int32))
    if mode not in (None, "L", "P"):
        raise ValueError(f"An array with two axes cannot be an image of mode {mode!r}.")
    image = Image.fromarray(bytescale(data, cmin, cmax, high, low))
    if pal is not None or mode == "P":
        image.putpalette(np.asarray(np.arange(256).repeat(3) if pal is None else pal, np.uint8).tobytes())
    return image


def toimage(
    arr: Any, high: int = 255, low: int = 0, cmin: Any = None, cmax: Any = None, pal: Any = None,
    mode: str | None = None, channel_axis: int | None = None,
) -> Image.Image:  # fmt: skip
    data = np.asarray(arr)
    if np.iscomplexobj(data) or not (data.ndim == 2 or (data.ndim == 3 and {3, 4} & set(data.shape))):
        raise ValueError(f"An image needs two axes, or three with one of size 3 or 4, not {data.dtype} {data.shape}.")
    if data.ndim == 2:
        return _plane(data, high, low, cmin, cmax, pal, mode)
    if channel_axis is None:
        channel_axis = data.shape.index(3 if 3 in data.shape else 4)
    pixels = np.moveaxis(bytescale(data, cmin, cmax, high, low), channel_axis, 2)
    mode = mode or ("RGB" if pixels.shape[2] == 3 else "RGBA")
    if _CHANNELS.get(mode) != pixels.shape[2]:
        raise ValueError(f"{pixels.shape[2]} channels cannot be an image of mode {mode!r}.")
    return Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())


def fromimage(im: Image.Image, flatten: bool = False, mode: str | None = None) -> Any:
    if mode is None and im.mode == "P":
        mode = "RGBA" if "transparency" in im.info else "RGB"
    if mode is not None:
        im = im.convert(mode)
    return np.array(im.convert("F") if flatten else im.convert("L") if im.mode == "1" else im)


def imread(name: Any, flatten: bool = False, mode: str | None = None) -> Any:
    with Image.open(files.binary(name)) as image:
        return fromimage(image, flatten, mode)


def imsave(name: Any, arr: Any, format: str | None = None) -> None:
    toimage(arr, channel_axis=2).save(files.binary(name), format)


def imresize(arr: Any, size: Any, interp: str = "bilinear", mode: str | None = None) -> Any:
    """`size` is a percentage if it is an integer, a factor if it is a float, and otherwise the rows and columns."""
    image = toimage(arr, mode=mode)
    if isinstance(size, numbers.Real):
        factor = float(size) / (100 if isinstance(size, numbers.Integral) else 1)
        size = (image.height * factor, image.width * factor)
    return fromimage(image.resize((int(size[1]), int(size[0])), _FILTERS[interp]))


def imrotate(arr: Any, angle: float, interp: str = "bilinear") -> Any:
    return fromimage(toimage(arr).rotate(angle, Image.Resampling(_FILTERS[interp])))
