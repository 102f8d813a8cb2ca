"""A trained set of networks, as a finished run leaves it and as a bundle carries it."""

import hashlib
import pickle
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from irislatch.core.errors import IrisError
from irislatch_trainer.networks.architectures import ARCHITECTURES, Architecture
from irislatch_trainer.networks.unets import AttackNet, GuardNet, LocatorNet, visible_iris

WEIGHTS = "weights.pt"


@dataclass(frozen=True)
class Weights:
    architecture: Architecture
    locator: nn.Module
    mask_net: nn.Module
    feat_net: nn.Module
    # A bundle that lacks either of these uses the default bundle's.
    guard: nn.Module | None = None
    attack_net: nn.Module | None = None

    @classmethod
    def load(cls, folder: Path) -> "Weights":
        if not (folder / WEIGHTS).is_file():
            raise IrisError(
                f"{folder} holds no {WEIGHTS}: it is neither a finished run nor a bundle"
            )
        try:
            saved = torch.load(folder / WEIGHTS, "cpu", weights_only=True)
            architecture = ARCHITECTURES[saved["architecture"]]
            weights = cls(
                architecture,
                LocatorNet(),
                architecture.mask_net(),
                architecture.feat_net(),
                GuardNet() if saved.get("has_guard") else None,
                AttackNet() if saved.get("has_attack_net") else None,
            )
            weights.networks.load_state_dict(saved["state"])
        except (pickle.UnpicklingError, RuntimeError, KeyError, EOFError, OSError) as error:
            raise IrisError(f"{folder / WEIGHTS} is damaged, or from another release") from error
        weights.networks.eval().requires_grad_(False)
        return weights

    @property
    def networks(self) -> nn.ModuleList:
        checks = [each for each in (self.guard, self.attack_net) if each is not None]
        return nn.ModuleList([self.locator, self.mask_net, self.feat_net, *checks])

    def features(self, strips: Tensor) -> tuple[Tensor, Tensor]:
        """FeatNet's maps, and 1 where MaskNet sees iris in them."""
        visible = visible_iris(self.mask_net, strips)[:, :1].float()
        seen = functional.adaptive_avg_pool2d(visible, self.architecture.code_shape[1:]) > 0.5
        return self.feat_net(strips, visible).float(), seen.float()

    def save(self, path: Path) -> None:
        state = {name: each.cpu().contiguous() for name, each in self.networks.state_dict().items()}
        contents = {
            "architecture": self.architecture.name,
            "has_guard": self.guard is not None,
            "has_attack_net": self.attack_net is not None,
            "state": state,
        }
        with path.open("wb") as file:  # given a path, torch would write its name into the file
            torch.save(contents, file)


def fingerprint(network: nn.Module) -> str:
    """Of the numbers and not of a file, which changes with torch's version."""
    state = network.state_dict().values()
    return hashlib.sha256(b"".join(each.cpu().numpy().tobytes() for each in state)).hexdigest()
