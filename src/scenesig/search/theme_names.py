"""A name for each theme, from SigLIP's zero-shot scores of its most typical photos."""

from collections.abc import Sequence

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


def suggest_names(themes: Sequence[Sequence[str]], describer: Describer) -> list[str]:
    """Return one for each list of files; an empty one if nothing fits, or SigLIP is not at hand."""
    if not is_at_hand():
        return [""] * len(themes)
    phrases = [" ".join(name.split()) for name in _NAMES.split(",")]
    embedded = Siglip().embed(phrases)
    teacher = describer.using(as_descriptor(TEACHER))
    shown = [path for paths in themes for path in paths[:_SEEN]]
    batch = teacher.joined(teacher.files(shown, "Naming themes")).readable()
    logits = dict(zip((x.key for x in batch.images), embedded.logits(batch.features), strict=True))
    names = []
    for paths in themes:
        own = [logits[path] for path in paths[:_SEEN] if path in logits]
        means = np.mean(own or [np.full(len(phrases), -np.inf)], axis=0)
        first, _, rest = phrases[means.argmax()].partition(" ")
        name = rest if first in ("a", "an", "the") else phrases[means.argmax()]
        names.append(name if means.max() > _LEAST_LOGIT else "")
    return names
