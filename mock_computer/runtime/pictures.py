"""Screenshots of the simulated browser. Pillow is imported when the first one is drawn."""

from __future__ import annotations

import base64
import io
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from typing_extensions import TypedDict

if TYPE_CHECKING:
    from PIL.Image import Image

WIDTH, HEIGHT = 1280, 720
Format = Literal["png", "webp"]
_WEBP_SIDE_LIMIT = 16_383
# Pillow keeps the interpreter's lock while it copies pixels, so a larger picture gets a process.
_PIXELS_IN_A_THREAD = 1920 * 1200
_EXIT_NO_PICTURE = 3
_NO_PICTURE = "isn't a picture"


class BadPictureError(Exception):
    """Its text completes "a file that …"."""


class Picture(TypedDict):
    media_type: str
    width: int
    height: int
    data: str  # base64


@lru_cache(maxsize=64)
def of_page(url: str, file_format: Format) -> Picture:
    from PIL import Image, ImageDraw, ImageFont

    image = Image.new("L", (WIDTH, HEIGHT), 255)
    draw = ImageDraw.Draw(image)
    address = " ".join(url[:200].split())
    draw.rectangle((0, 0, WIDTH, 88), fill=228)
    draw.rounded_rectangle((24, 18, WIDTH - 24, 70), radius=26, fill=255)
    draw.text((52, 44), address, fill=32, font=ImageFont.load_default(26), anchor="lm")
    caption, centre = "Simulated page", (WIDTH // 2, HEIGHT // 2 + 44)
    draw.text(centre, caption, fill=170, font=ImageFont.load_default(48), anchor="mm")
    return _picture(_encode(image, file_format), file_format, WIDTH, HEIGHT)


def of_file(data: bytes, file_format: Format) -> Picture:
    with _opened(data) as image:
        width, height = image.size
    if file_format == "webp" and max(width, height) > _WEBP_SIDE_LIMIT:
        limit = f"a frame has at most {_WEBP_SIDE_LIMIT:,} a side"
        raise BadPictureError(f"is {width:,} by {height:,} pixels, and {limit}")
    convert = _convert if width * height <= _PIXELS_IN_A_THREAD else _convert_in_a_process
    converted = convert(data, file_format)
    with _opened(converted) as image:  # turning it upright may have swapped its sides
        return _picture(converted, file_format, *image.size)


@contextmanager
def _opened(data: bytes) -> Iterator[Image]:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(data)) as image:
            yield image
    except Image.DecompressionBombError:
        raise BadPictureError("has too many pixels to decode") from None
    except (OSError, SyntaxError, ValueError) as error:  # Pillow's decoders raise all three
        if getattr(error, "errno", None):  # the machine's, since Pillow's own have no number
            raise
        raise BadPictureError(_NO_PICTURE) from None


def _convert(data: bytes, file_format: str) -> bytes:
    from PIL import ImageOps

    with _opened(data) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
            image = image.convert("I").point(lambda level: level / 256)
        return _encode(image.convert("RGBA"), file_format)


def _convert_in_a_process(data: bytes, file_format: str) -> bytes:
    command = [sys.executable, "-P", __file__, file_format]
    child = subprocess.run(command, input=data, capture_output=True, check=False)
    if child.returncode == _EXIT_NO_PICTURE:
        raise BadPictureError(_NO_PICTURE)
    child.check_returncode()
    return child.stdout


def _encode(image: Image, file_format: str) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, file_format, method=0)  # `method` is WebP's effort; PNG ignores it
    return buffer.getvalue()


def _picture(encoded: bytes, file_format: Format, width: int, height: int) -> Picture:
    data = base64.b64encode(encoded).decode()
    return Picture(media_type=f"image/{file_format}", width=width, height=height, data=data)


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(_convert(sys.stdin.buffer.read(), sys.argv[1]))
    except BadPictureError:
        sys.exit(_EXIT_NO_PICTURE)
