"""Screenshots of the simulated browser. Pillow is imported when the first one is drawn."""

from __future__ import annotations

import base64
import io
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from typing_extensions import TypedDict

if TYPE_CHECKING:
    from PIL.Image import Image

WIDTH, HEIGHT = 1280, 720
Format = Literal["png", "webp"]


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
    return _encode(image, file_format)


def of_file(data: bytes, file_format: Format) -> Picture:
    """Raises OSError when the bytes are no picture."""
    from PIL import Image

    with Image.open(io.BytesIO(data)) as image:
        return _encode(image.convert("RGBA"), file_format)


def _encode(image: Image, file_format: Format) -> Picture:
    buffer = io.BytesIO()
    image.save(buffer, file_format, method=0)  # `method` is WebP's effort; PNG ignores it
    data = base64.b64encode(buffer.getvalue()).decode()
    return Picture(
        media_type=f"image/{file_format}", width=image.width, height=image.height, data=data
    )
