"""A name for each theme, from SigLIP's zero-shot scores of its most typical photos."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from scenesig.collection.describer import Describer
from scenesig.descriptors import Siglip, as_descriptor
from scenesig.descriptors.siglip import is_at_hand
from scenesig.search.words import TEACHER

_SEEN = 4
_LEAST_LOGIT = -10.0
_NAMES = """
    people, children, a portrait, a wedding, a party, a concert, sport, a crowd, dogs, cats, birds,
    horses, farm animals, wild animals, insects, fish, reptiles, flowers, leaves, trees, a forest,
    a garden, fields, mountains, snow, a desert, a beach, the sea, a lake, a river, a waterfall,
    rocks, clouds, a sunset, the moon, fireworks, lights at night, a skyline, buildings, houses,
    a church, ruins, a street, a road, a bridge, windows, doors, stairs, walls, graffiti, signs,
    shops, cars, trains, bicycles, motorcycles, boats, aeroplanes, machines, food, cakes, fruit,
    drinks, a kitchen, a room, furniture, an office, computers, cameras, books, documents,
    screenshots, maps, drawings, paintings, statues, toys, clothes, shoes, jewellery, crafts,
    musical instruments, patterns, water drops, reflections, shadows, an aerial view
"""


def suggest_names(themes: Sequence[Sequence[str]], describer: Describer) -> Iterator[str]:
    """Yield one for each list of files; an empty one if nothing fits, or SigLIP is not at hand."""
    if not is_at_hand():
        yield from [""] * len(themes)
        return
    phrases = [" ".join(name.split()) for name in _NAMES.split(",")]
    embedded = Siglip().embed(phrases)
    shown = [path for paths in themes for path in paths[:_SEEN]]
    batches = describer.using(as_descriptor(TEACHER)).files(shown, "Naming themes")
    seen = (x for batch in batches for x in zip(batch.images, batch.features, strict=True))
    for paths in themes:
        own = [row for image, row in islice(seen, len(paths[:_SEEN])) if not image.problem]
        means = embedded.logits(np.array(own)).mean(axis=0) if own else np.array([-np.inf])
        first, _, rest = phrases[means.argmax()].partition(" ")
        name = rest if first in ("a", "an", "the") else phrases[means.argmax()]
        yield name if means.max() > _LEAST_LOGIT else ""
