"""A bundle: the ONNX networks, and a manifest of all that the runtime must know about them."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from pydantic import BaseModel, PositiveInt, ValidationError

from irislatch.calibration import Calibration
from irislatch.errors import IrisError, describe_invalid
from irislatch.template import CodeFormat
from irislatch.vision.binarize import Binarization
from irislatch.vision.locate import VIEW_SIZE

FORMAT_VERSION = 1
MANIFEST = "bundle.json"
NETWORKS = LOCATOR, MASK_NET, FEAT_NET = "locator.onnx", "masknet.onnx", "featnet.onnx"
PRECISIONS = ("fp32", "fp16", "int8", "uint8")
SHIPPED = ("default", "paper", "paper-iitd")


def graph_name(network: str, precision: str) -> str:
    return network if precision == "fp32" else network.replace(".onnx", f".{precision}.onnx")


LIGHTER_NETWORKS = [
    graph_name(name, precision) for precision in PRECISIONS[1:] for name in NETWORKS
]


class BundleManifest(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    format_version: int = FORMAT_VERSION
    code: CodeFormat
    strip_shape: tuple[PositiveInt, PositiveInt]
    glance_size: PositiveInt = VIEW_SIZE  # of the locator's first look
    binarization: Binarization
    calibration: Calibration
    parameters: dict[str, int]
    sha256: dict[str, str]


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
        try:
            text = read_file(MANIFEST)
            if (version := json.loads(text)["format_version"]) != FORMAT_VERSION:
                raise ValueError(f"this release reads format {FORMAT_VERSION}, not {version}")
            manifest = BundleManifest.model_validate_json(text)
            lighter = filter(manifest.sha256.__contains__, LIGHTER_NETWORKS)
            networks = {name: read_file(name) for name in (*NETWORKS, *lighter)}
            for name, digest in digests(networks).items():
                if manifest.sha256[name] != digest:
                    raise ValueError(f"{name} is damaged: its hash is not the manifest's")
            return cls(manifest, networks)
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
        raise IrisError(f"Cannot load the bundle in {origin}: {cause}")

    @property
    def files(self) -> dict[str, bytes]:
        return {**self.networks, MANIFEST: f"{self.manifest.model_dump_json(indent=2)}\n".encode()}

    @property
    def precisions(self) -> list[str]:
        return [p for p in PRECISIONS if all(graph_name(n, p) in self.networks for n in NETWORKS)]

    def graph(self, network: str, precision: str = "fp32") -> bytes:
        if precision not in self.precisions:
            has = ", ".join(self.precisions)
            raise IrisError(f"This bundle's precisions are {has}, not {precision!r}")
        return self.networks[graph_name(network, precision)]

    def with_networks(self, networks: Mapping[str, bytes]) -> "Bundle":
        return Bundle(self.manifest.model_copy(update={"sha256": digests(networks)}), networks)

    def with_calibration(self, calibration: Calibration) -> "Bundle":
        return Bundle(self.manifest.model_copy(update={"calibration": calibration}), self.networks)

    def save(self, folder: Path) -> None:
        """It may replace a bundle of the same code, but never other weights."""
        if (folder / MANIFEST).exists() and Bundle.load(folder).manifest.code != self.manifest.code:
            raise IrisError(f"{folder} holds a bundle with other weights; name another folder")
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            (folder / name).write_bytes(content)


BundleSource = Bundle | str | os.PathLike[str]


def bundle_folder(name_or_folder: str | os.PathLike[str]) -> Path:
    """A shipped bundle's name is a string; a Path, or "./paper", is always a folder."""
    if name_or_folder in SHIPPED:
        return Path(str(resources.files("irislatch_models")), name_or_folder)
    return Path(name_or_folder).expanduser()


def digests(networks: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(graph).hexdigest() for name, graph in networks.items()}
