import numpy as np
import pytest
import torch

from benchmark import LabelSpace, Upstream, UserError, task_loss
from benchmark.plugins import registry
from benchmark.training.upstream.gradients import backward_batch, backward_within_memory, micro_batches
from benchmark.training.upstream.temporary_head import TemporaryHead
from tests.tiny import FAMILIES, tiny_checkpoint
from tests.upstreams.checkpoints import speech

WAVES = speech(0.3, 0.9, 0.5, 0.4, 0.7, 0.6)
SPACE = LabelSpace(classes=("anger", "neutral"))
LABELS = torch.cat(
    [torch.rand(6, 3, generator=torch.Generator().manual_seed(0)), torch.eye(2).repeat(3, 1)], 1
)
LABELS[1, 2:] = torch.nan


def loss_by(head):
    return lambda pooled: task_loss(SPACE, head(pooled), LABELS.to(pooled.device))


def gradients(*modules):
    flat = torch.cat([p.grad.flatten() for m in modules for p in m.parameters() if p.grad is not None])
    for module in modules:
        module.zero_grad()
    return flat


class Probe(Upstream):
    """Draws on two generators, and runs out of memory past `capacity` samples."""

    def __init__(self, capacity=np.inf, noise=0.0):
        super().__init__()
        self.linear, self.capacity, self.noise, self.outputs = torch.nn.Linear(400, 8), capacity, noise, []

    def forward(self, wave):
        draws = self.noise * (torch.rand(()).item() + np.random.rand())
        states = self.linear(wave.unfold(0, 400, 320) + draws)
        self.outputs.append(states.detach())
        return states.square().tanh()

    def forward_batch(self, waves):
        if sum(map(len, waves)) > self.capacity:
            raise torch.OutOfMemoryError
        return super().forward_batch(waves)


@pytest.mark.parametrize("family", FAMILIES)
def test_micro_batches_give_the_whole_batch_gradient(family, tmp_path):
    model = registry.load("upstream", family)(str(tiny_checkpoint(family, tmp_path))).eval()
    head = TemporaryHead(32, SPACE).eval()
    pooled = torch.stack([list(model.forward_batch([wave]).layers)[-1].mean(0) for wave in WAVES])
    loss = loss_by(head)(pooled)
    loss.backward()
    expected = gradients(model, head)
    for micro_seconds in 0.1, 1.5, 100:
        assert backward_batch(model, WAVES, loss_by(head), micro_seconds, False) == pytest.approx(loss.item())
        assert (gradients(model, head) - expected).norm() < 1e-4 * expected.norm()


def test_recomputation_repeats_the_random_draws_and_happens_only_when_needed():
    model = Probe(noise=1)
    backward_batch(model, WAVES, loss_by(TemporaryHead(8, SPACE)), 100, False)
    assert len(model.outputs) == 6
    model.outputs.clear()
    backward_batch(model, WAVES, loss_by(TemporaryHead(8, SPACE)), 0.1, False)
    for first, again in zip(model.outputs[:5], reversed(model.outputs[6:]), strict=True):
        assert torch.equal(first, again)


def test_micro_batches_keep_order_and_budget():
    rng = np.random.default_rng(0)
    for _ in range(50):
        waves, seconds = [torch.empty(n) for n in rng.integers(1, 30_000, 9)], rng.uniform(0.1, 6)
        groups = micro_batches(waves, seconds)
        assert [id(wave) for group in groups for wave in group] == list(map(id, waves))
        assert all(len(group) == 1 or sum(map(len, group)) <= seconds * 16_000 for group in groups)


def test_out_of_memory_shrinks_the_micro_batches_and_drops_no_clip():
    model, head = Probe(), TemporaryHead(8, SPACE).eval()
    backward_batch(model, WAVES, loss_by(head), 100, False)
    expected, model.capacity = gradients(model, head), 16_000
    _, micro_seconds = backward_within_memory(
        model, torch.nn.ModuleList([model, head]), WAVES, loss_by(head), np.inf, False
    )
    assert 0.8 < micro_seconds < 1.2  # 1 s fits, and 0.3 + 0.9 s does not
    torch.testing.assert_close(gradients(model, head), expected)


def test_neither_tf32_nor_cudnn_attention_is_allowed_in_either_pass():
    model, seen, backends = Probe(), [], torch.backends

    def look(*_):
        seen.append((backends.cudnn.allow_tf32, backends.cuda.cudnn_sdp_enabled()))

    model.linear.register_forward_hook(look)
    model.linear.weight.register_hook(look)
    backward_batch(model, WAVES, loss_by(TemporaryHead(8, SPACE)), 100, False)
    assert seen == [(False, False)] * 7


def test_a_clip_that_cannot_fit_names_the_remedy():
    with pytest.raises(UserError, match="crop_seconds"):
        backward_within_memory(model := Probe(capacity=100), model, WAVES, torch.sum, np.inf, False)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("bf16", [False, True])
def test_micro_batches_on_cuda(bf16, tmp_path):
    model = registry.load("upstream", "wavlm")(str(tiny_checkpoint("wavlm", tmp_path))).eval().cuda()
    head, waves, found = TemporaryHead(32, SPACE).eval().cuda(), [wave.cuda() for wave in WAVES], []
    for micro_seconds in 1, 100:
        backward_batch(model, waves, loss_by(head), micro_seconds, bf16)
        found.append(gradients(model, head))
    assert torch.cosine_similarity(*found, dim=0) > 0.99
