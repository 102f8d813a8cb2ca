"""Run under torchrun: trains every stage briefly, and saves what this process saw in each."""

import sys
from pathlib import Path

import torch
from rich.progress import Progress
from torch.optim.optimizer import register_optimizer_step_pre_hook

from irislatch_trainer.loop.run import Run
from irislatch_trainer.recipes import LocatorPlan, Recipe, Schedule
from irislatch_trainer.train import train

fit = Run.fit


def fit_and_record(run, name, network, *rest):
    """The gradients are those of the last step, before and after the processes exchange them."""
    parameters = dict(network.requires_grad_(True).named_parameters())
    own = {}
    applied = {}

    def record_applied(*_):
        applied.update({key: each.grad.clone() for key, each in parameters.items()})

    hooks = [
        each.register_hook(lambda gradient, key=key: own.update({key: gradient.clone()}))
        for key, each in parameters.items()
    ]
    hooks.append(register_optimizer_step_pre_hook(record_applied))
    fit(run, name, network, *rest)
    for hook in hooks:
        hook.remove()
    record = {"own": own, "applied": applied, "state": network.state_dict()}
    torch.save(record, f"{name}-{run.group.rank}.pt")
    if name == "locator":  # from nothing, it is trained twice
        fit_and_record(run, "locator-again", network, *rest)


if __name__ == "__main__":
    Run.fit = fit_and_record
    torch.nn.utils.clip_grad_norm_ = lambda *_, **__: None  # it would hide a sum for a mean
    brief = Schedule(2, 4, 1e-4, "muon")
    recipe = Recipe(None, 0, LocatorPlan(None, 8, brief), brief, brief, brief, brief, brief)
    train([Path(sys.argv[1])], Path("run"), recipe, Progress(disable=True), workers=0)
