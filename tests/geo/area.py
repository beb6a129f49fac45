"""The raster and the sites that the manual's examples map."""

import json

import numpy as np
from PIL import Image

from tests.geo.rasters import LEFT, NAMES, TOP, save


def make_area(folder):
    tiles = [[np.asarray(Image.open(x)) for x in folder.glob(f"photos/{name}*")] for name in NAMES]
    pixels = np.vstack([np.hstack(row[:3]) for row in tiles])
    save(folder / "area.tif", pixels[..., [2, 1, 0, 0]] * np.uint16(10))
    for file, depth in [("sites.geojson", 64), ("checks.geojson", 40)]:
        features = [
            {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": [LEFT + x, TOP - 128 * row - depth]},
                "properties": {"label": name},
            }
            for row, name in enumerate(NAMES)
            for x in (64, 192, 320)
        ]
        (folder / file).write_text(json.dumps({"type": "FeatureCollection", "features": features}))
