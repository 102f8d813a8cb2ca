"""A bundle: the ONNX networks, and a manifest of all that the runtime must know about them."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from pydantic import BaseModel, Field, PositiveInt, ValidationError

from irislatch.calibration import Calibration
from irislatch.errors import IrisError
from irislatch.template import CodeFormat

FORMAT_VERSION = 1
MANIFEST, LOCATOR, UNINET = "bundle.json", "locator.onnx", "uninet.onnx"


class BundleManifest(BaseModel, frozen=True, extra="forbid"):
    format_version: int = FORMAT_VERSION
    code: CodeFormat
    strip_shape: tuple[PositiveInt, PositiveInt]
    fragile_band: float = Field(ge=0, allow_inf_nan=False)
    calibration: Calibration
    sha256: dict[str, str]


@dataclass(frozen=True, repr=False)
class Bundle:
    manifest: BundleManifest
    networks: Mapping[str, bytes]

    @classmethod
    def load(cls, folder: str | os.PathLike[str] | None = None) -> "Bundle":
        """The bundle in a folder, or the one that ships with irislatch."""
        root = resources.files("irislatch_models") / "default" if folder is None else Path(folder)
        return cls.read(lambda name: (root / name).read_bytes(), origin=str(root))

    @classmethod
    def read(cls, read_file: Callable[[str], bytes], origin: str) -> "Bundle":
        try:
            text = read_file(MANIFEST)
            if (version := json.loads(text)["format_version"]) != FORMAT_VERSION:
                raise ValueError(f"this release reads format {FORMAT_VERSION}, not {version}")
            manifest = BundleManifest.model_validate_json(text)
            networks = {name: read_file(name) for name in (LOCATOR, UNINET)}
            for name, digest in digests(networks).items():
                if manifest.sha256[name] != digest:
                    raise ValueError(f"{name} is damaged: its hash is not the manifest's")
            return cls(manifest, networks)
        except OSError as error:
            cause = f"{Path(error.filename or '').name}: {error.strerror}"
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{MANIFEST}: {'.'.join(map(str, first['loc']))}: {first['msg']}"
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

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            (folder / name).write_bytes(content)


def digests(networks: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(graph).hexdigest() for name, graph in networks.items()}
