"""A bundle: the ONNX networks, and a manifest of all that the runtime must know about them."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, PositiveInt, ValidationError

from irislatch.core.boundaries import Outline
from irislatch.core.calibration import Calibration
from irislatch.core.errors import IrisError, describe_invalid
from irislatch.core.template import CodeFormat
from irislatch.inference.sample_outputs import agree, sample_outputs
from irislatch.vision.binarize import Binarization
from irislatch.vision.locate import VIEW_SIZE

FORMAT_VERSION = 2  # 1 has no outline and no checks
MANIFEST = "bundle.json"
LOCATOR = "locator.onnx"
MASK_NET = "masknet.onnx"
FEAT_NET = "featnet.onnx"
NETWORKS = (LOCATOR, MASK_NET, FEAT_NET)
GUARD = "guard.onnx"
ATTACK_NET = "attacknet.onnx"
CHECKS = (GUARD, ATTACK_NET)  # a bundle that lacks one uses the default bundle's
PRECISIONS = ("fp32", "fp16", "int8", "uint8")
SHIPPED = ("default", "v1", "paper", "paper-iitd")


def graph_name(network: str, precision: str) -> str:
    return network if precision == "fp32" else network.replace(".onnx", f".{precision}.onnx")


GRAPHS = [graph_name(name, precision) for precision in PRECISIONS for name in NETWORKS + CHECKS]


class BundleManifest(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    format_version: int = FORMAT_VERSION
    code: CodeFormat
    strip_shape: tuple[PositiveInt, PositiveInt]
    glance_size: PositiveInt = VIEW_SIZE  # of the locator's first look
    outline: Outline = "circles"
    binarization: Binarization
    calibration: Calibration
    parameters: dict[str, int]
    sha256: dict[str, str]


# What must be equal under one code ID, or new templates would not match stored ones. The networks
# are held to their outputs, as two exports of the same weights may differ in bytes. All else may
# change: the locator, the checks, the lighter precisions and the calibration.
CODE_FIELDS = ("code", "strip_shape", "outline", "binarization")
CODE_NETWORKS = (MASK_NET, FEAT_NET)


@dataclass(frozen=True, repr=False)
class Bundle:
    manifest: BundleManifest
    networks: Mapping[str, bytes]

    @classmethod
    def load(cls, source: "BundleSource" = "default") -> "Bundle":
        if isinstance(source, Bundle):
            return source
        folder = bundle_folder(source)
        return cls.read(lambda name: (folder / name).read_bytes(), origin=str(folder))

    @classmethod
    def read(cls, read_file: Callable[[str], bytes], origin: str) -> "Bundle":
        with _explain_faults(origin):
            manifest = _parse_manifest(read_file(MANIFEST))
            names = [name for name in GRAPHS if name in NETWORKS or name in manifest.sha256]
            networks = {name: read_file(name) for name in names}
            _require_hashes(networks, manifest)
        return cls(manifest, networks)

    @property
    def code_id(self) -> str:
        return self.manifest.code.id

    @property
    def files(self) -> dict[str, bytes]:
        """In the format that it came in, so that a kiosk on an older release can still read it."""
        unknown = {"outline"} if self.manifest.format_version == 1 else None
        manifest = self.manifest.model_dump_json(indent=2, exclude=unknown)
        return {**self.networks, MANIFEST: f"{manifest}\n".encode()}

    @property
    def own_networks(self) -> list[str]:
        return [name for name in NETWORKS + CHECKS if name in self.networks]

    @property
    def precisions(self) -> list[str]:
        names = self.own_networks
        return [p for p in PRECISIONS if all(graph_name(n, p) in self.networks for n in names)]

    def graph(self, network: str, precision: str = "fp32") -> bytes:
        if precision not in self.precisions:
            has = ", ".join(self.precisions)
            raise IrisError(f"This bundle's precisions are {has}, not {precision!r}")
        return self.networks[graph_name(network, precision)]

    def graph_to_run(self, network: str, precision: str) -> bytes:
        """Stores keep their bundles, and those from before a check existed need it too."""
        if network in self.networks:
            return self.graph(network, precision)
        return _default_graph(network, precision)

    def with_networks(self, networks: Mapping[str, bytes]) -> "Bundle":
        return Bundle(self.manifest.model_copy(update={"sha256": digests(networks)}), networks)

    def with_calibration(self, calibration: Calibration) -> "Bundle":
        return Bundle(self.manifest.model_copy(update={"calibration": calibration}), self.networks)

    def with_code(self, code: CodeFormat) -> "Bundle":
        return Bundle(self.manifest.model_copy(update={"code": code}), self.networks)

    def require_same_code(self, other: "Bundle", holder: str) -> None:
        """Raise unless this bundle makes the same templates as `other`, which `holder` has."""
        difference = self._code_difference(other)
        if difference:
            raise IrisError(
                f"The bundle has the ID of code {other.code_id} in {holder}, but {difference},"
                " so their templates would not match. A changed code needs a new ID"
            )

    def _code_difference(self, other: "Bundle") -> str | None:
        ours = self.manifest.model_dump(include={*CODE_FIELDS})
        theirs = other.manifest.model_dump(include={*CODE_FIELDS})
        for name, value, expected in _paired_values(ours, theirs):
            if value != expected:
                return f"its {name} is {value} and not {expected}"
        if all(self.graph(name) == other.graph(name) for name in CODE_NETWORKS):
            return None
        outputs = zip(CODE_NETWORKS, self._sample_outputs(), other._sample_outputs(), strict=True)
        for name, output, expected_output in outputs:
            if not agree(output, expected_output):
                return f"its {name} gives other outputs"
        return None

    def _sample_outputs(self) -> tuple[np.ndarray, np.ndarray]:
        return sample_outputs(self.graph(MASK_NET), self.graph(FEAT_NET), self.manifest.strip_shape)

    def save(self, folder: Path) -> None:
        """It may replace a bundle of the same code, but never other weights."""
        if (folder / MANIFEST).exists():
            existing = Bundle.load(folder)
            if existing.code_id != self.code_id:
                raise IrisError(f"{folder} holds a bundle with other weights; name another folder")
            self.require_same_code(existing, str(folder))
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            (folder / name).write_bytes(content)


BundleSource = Bundle | str | os.PathLike[str]


def bundle_folder(name_or_folder: str | os.PathLike[str]) -> Path:
    """A shipped bundle's name or code ID is a string; a Path, or "./paper", is always a folder."""
    return _shipped_folders().get(name_or_folder) or Path(name_or_folder).expanduser()


@cache
def _shipped_folders() -> dict[object, Path]:
    folders: dict[object, Path] = {}
    for name in SHIPPED:
        folder = _shipped_folder(name)
        code_id = json.loads((folder / MANIFEST).read_bytes())["code"]["id"]
        folders[name] = folder
        folders[code_id] = folder
    return folders


def _shipped_folder(name: str) -> Path:
    return Path(str(resources.files("irislatch_models")), name)


def _default_graph(network: str, precision: str) -> bytes:
    """Reads and checks this one graph, and none of the default bundle's others."""
    folder = _shipped_folder("default")
    name = graph_name(network, precision)
    with _explain_faults(str(folder)):
        manifest = _parse_manifest((folder / MANIFEST).read_bytes())
        graph = (folder / name).read_bytes()
        _require_hashes({name: graph}, manifest)
    return graph


def _parse_manifest(text: bytes) -> BundleManifest:
    version = json.loads(text)["format_version"]
    if version not in (1, FORMAT_VERSION):
        raise ValueError(f"this release reads formats 1 and 2, not {version}")
    return BundleManifest.model_validate_json(text)


def _require_hashes(networks: Mapping[str, bytes], manifest: BundleManifest) -> None:
    for name, digest in digests(networks).items():
        if manifest.sha256[name] != digest:
            raise ValueError(f"{name} is damaged: its hash is not the manifest's")


@contextmanager
def _explain_faults(origin: str) -> Iterator[None]:
    """Turn whatever goes wrong in reading a bundle into one line that names the cause."""
    try:
        yield
    except OSError as error:
        cause = f"{Path(error.filename or '').name}: {error.strerror}"
    except ValidationError as error:
        cause = f"{MANIFEST}: {describe_invalid(error)}"
    except (json.JSONDecodeError, TypeError):
        cause = f"{MANIFEST} is not a JSON object"
    except KeyError as error:
        cause = f"{error} is missing"
    except (ValueError, IrisError) as error:
        cause = str(error)
    else:
        return
    raise IrisError(f"Cannot load the bundle in {origin}: {cause}") from None


def _paired_values(ours: Any, theirs: Any, path: str = "") -> Iterator[tuple[str, object, object]]:
    """The values of two nested dictionaries side by side, with names like `code.max_shift`."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for name in ours | theirs:
            yield from _paired_values(
                ours.get(name), theirs.get(name), f"{path}.{name}".lstrip(".")
            )
    else:
        yield path, ours, theirs


def digests(networks: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(graph).hexdigest() for name, graph in networks.items()}
