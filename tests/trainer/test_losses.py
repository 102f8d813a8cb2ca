import numpy as np
import pytest
import torch
from torch.nn import functional

from helpers.codes import FORMAT
from irislatch import compare
from irislatch.vision.binarize import Binarization, binarize
from irislatch_trainer.loop.muon import Muon
from irislatch_trainer.losses import triplet
from irislatch_trainer.losses.strangers import RecentStrangers
from irislatch_trainer.networks.paper import PaperFeatNet, PaperMaskNet, stretch_contrast

EYES = torch.tensor([0, 0, 0, 1, 1, 2])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def small_maps():
    features = torch.randn(6, 1, 2, 12, dtype=torch.float64, requires_grad=True)
    return features, (torch.rand(6, 1, 2, 12) < 0.7).double()


def test_feature_distance_is_the_papers():
    features, mask = small_maps()

    def plain(first, second):
        def at(shift):
            shared = mask[first].roll(shift, -1) * mask[second] > 0
            return ((features[first].roll(shift, -1) - features[second])[shared] ** 2).mean().item()

        return min(map(at, range(-3, 4)))

    expected = [[plain(first, second) for second in range(6)] for first in range(6)]
    assert triplet.feature_distances(features, mask, 3).detach().numpy() == pytest.approx(
        np.array(expected)
    )


def test_extended_triplet_gradient_agrees_with_finite_differences():
    features, mask = small_maps()
    triplets = triplet.sample_triplets(EYES)

    def loss(features):
        return triplet.extended_triplet_loss(
            triplet.feature_distances(features, mask, 3), triplets, 0.1
        )

    assert torch.autograd.gradcheck(loss, features)
    loss(features).backward()
    assert features.grad[mask == 1].abs().sum() > 0.1
    assert not features.grad[mask == 0].any()


def test_each_genuine_pair_gets_five_negatives():
    anchors, positives, negatives = triplet.sample_triplets(EYES)
    assert torch.cat([anchors, positives], 1).tolist() == [[0, 1], [0, 2], [1, 2], [3, 4]]
    assert negatives.shape == (4, 5)
    assert (EYES[negatives] != EYES[anchors]).all()


def test_the_default_loss_sees_the_distances_that_the_matcher_gives():
    features = torch.randint(-1, 2, (4, *FORMAT.shape)) * 8.0
    features[1] = features[0].roll(5, -1)
    seen = (torch.rand(4, 1, 16, 128) < 0.8).float()
    # A band halfway between the levels leaves the soft bits as hard as real ones.
    templates = triplet.soft_template(features, seen, 4)
    soft = triplet.code_distances(templates, templates, 7, 2048)
    rule = Binarization("row", 4)
    hard = [
        binarize(f.numpy(), s[0].numpy(), rule, FORMAT) for f, s in zip(features, seen, strict=True)
    ]
    expected = np.array([[compare(a, b).distance for b in hard] for a in hard])
    assert soft.numpy() == pytest.approx(expected, abs=1e-3)


def test_earlier_batches_serve_as_strangers_but_not_to_their_own_eye():
    strangers = RecentStrangers(FORMAT.shape, 7, 2048)
    mask = torch.ones(3, *FORMAT.shape)
    bits = torch.randn(3, *FORMAT.shape).sign()
    strangers(bits, mask, torch.tensor([1, 2, 3]))
    alike = torch.where(torch.rand(bits.shape) < 0.3, -bits, bits)
    distances = strangers(alike, mask, torch.tensor([1, 2, 4]))
    assert distances[distances < 0.4].tolist() == pytest.approx([0.3], abs=0.03)


def test_muon_moves_weak_directions_as_far_as_strong_ones():
    layer = torch.nn.Conv2d(16, 16, 1)
    before = layer.weight.detach().clone()
    layer.weight.grad = torch.diag(torch.logspace(0, -1.5, 16))[..., None, None]
    layer.bias.grad = torch.ones(16)
    Muon(layer.parameters(), lr=0.1, weight_decay=0).step()
    steps = (before - layer.weight.detach())[..., 0, 0].diag()
    assert 0 < steps.max() < 2 * steps.min()


def test_the_paper_networks_have_the_published_sizes():
    sizes = [
        sum(each.numel() for each in net().parameters()) for net in (PaperFeatNet, PaperMaskNet)
    ]
    assert sizes == [13_656, 97_606]


def test_the_fast_featnet_equals_the_published_layout():
    network = PaperFeatNet()
    strip = torch.rand(2, 1, 64, 512)

    def enlarge(maps, scale):
        ramp = 1 - (torch.arange(2 * scale) - (scale - 0.5)).abs() / scale
        kernel = torch.outer(ramp, ramp).expand(maps.shape[1], 1, -1, -1)
        return functional.conv_transpose2d(
            maps, kernel, None, scale, scale // 2, groups=maps.shape[1]
        )

    full, half, quarter = network.scales(strip)
    published = network.conv4(torch.cat([full, enlarge(half, 2), enlarge(quarter, 4)], dim=1))
    assert (network(strip, strip) - published)[..., 1:-1, 1:-1].abs().max() < 1e-5


def test_contrast_stretch_clips_a_twentieth_at_each_end():
    stretched = stretch_contrast(0.1 + 0.8 * torch.rand(1, 1, 64, 512))
    assert [(stretched == end).float().mean().item() for end in (0, 1)] == pytest.approx(
        [0.05] * 2, abs=0.005
    )
