"""What the descriptors share whose network is our own definition of a vision transformer."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from scenesig.descriptors.encoder import Encoder
from scenesig.descriptors.networks.graph import Quantisation
from scenesig.descriptors.networks.network import Network, build_ahead
from scenesig.descriptors.networks.transformer import Config
from scenesig.descriptors.networks.weights import CONFIG_FILE, WEIGHTS_FILE, Tensors, read_tensors
from scenesig.errors import InputError
from scenesig.files.guard import file_digest

_LARGEST_GRAPH = 2**31  # bytes, which is the limit of a protocol buffer


@dataclass(eq=False)
class VisionTransformer(Encoder):
    """With `bits` of 8, its linear layers are quantised."""

    patch: ClassVar[int]
    in_8_bits: ClassVar[Quantisation]

    bits: int = field(default=32, kw_only=True)

    def find_weights(self) -> Path:
        build_ahead(self._network())
        return self._found().path

    def _hidden(self) -> int:
        self.require("size", range(4 * self.patch, 519, self.patch))
        self.require("bits", [8, 32])
        return super()._hidden()

    def _quantisation(self) -> Quantisation:
        return self.in_8_bits if self.bits == 8 else Quantisation.NONE

    def _network(self) -> Network:
        raise NotImplementedError

    def _network_of(
        self, name: str, prefix: str, graph: Callable[[Tensors, Config], bytes]
    ) -> Network:
        """Return the `graph` of the tensors under `prefix`, and of the folder's settings."""
        self._hidden()
        folder, identity, _ = self._found()

        def build() -> bytes:
            tensors = read_tensors(folder / WEIGHTS_FILE, prefix)
            if sum(tensor.nbytes for tensor in tensors.values()) >= _LARGEST_GRAPH:
                raise InputError(f"the network in {folder} is over 2 GB, the limit for one")
            try:
                return graph(tensors, json.loads((folder / CONFIG_FILE).read_bytes()))
            except (KeyError, ValueError) as error:
                raise InputError(
                    f"the weights in {folder} are incomplete, or of a variant of {self.name} that "
                    f"scenesig does not know ({error!r})"
                ) from error

        return Network(f"{name}-{identity}-{file_digest(folder / CONFIG_FILE)[:8]}", build)
