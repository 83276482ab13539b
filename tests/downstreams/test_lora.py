import copy

import peft
import pytest
import soundfile
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils import parametrize
from transformers import AutoModel

import benchmark
from benchmark import Upstream, UserError
from benchmark.features.extract import mean_of_last_layer
from benchmark.support.kernels import true_float32
from benchmark.training.upstream.gradients import backward_batch, first_micro_seconds
from benchmark_downstreams.tuners.lora import Lora
from benchmark_upstreams._packed.changes import is_known
from tests.tiny import BF16_SAFE, FAMILIES, tiny_checkpoint
from tests.toy import PREDICTED, toy_recipe
from tests.upstreams.checkpoints import tiny_transformers, tiny_whisper
from tests.upstreams.reference import NO_NOISE, error, needs_cuda, noise, tensors, upstream

WAVES = noise(4_000, 719, 2_500)
RANK, ALPHA = 3, 5
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    """Gives a family's model with LoRA, as if trained, on every linear layer but the keys'."""
    loaded = {}

    def model(family):
        if family not in loaded:
            folder = tmp_path_factory.mktemp(family)
            if family == "whisper":
                tiny_whisper(folder, seconds=1)
            else:
                tiny_checkpoint(family, folder, **NO_NOISE, **BF16_SAFE, num_conv_pos_embeddings=8)
            loaded[family] = new = upstream(family, folder)
            names = [n for n, m in new.named_modules() if isinstance(m, nn.Linear) and "k_proj" not in n]
            with_trained_lora(new, Lora(RANK, ALPHA, modules=names))
        return copy.deepcopy(loaded[family])

    return model


def with_trained_lora(model, tuner):
    torch.manual_seed(0)
    tuner.prepare(model)
    for weight in trained(model).values():
        nn.init.normal_(weight, std=0.1)
    return model


def trained(model):
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


class LowRank(nn.Module):
    def __init__(self, down, up):
        super().__init__()
        self.down, self.up = down, up

    def forward(self, weight):
        return weight + ALPHA / RANK * self.up @ self.down


def reference_gradients(family, model, direction):
    """peft's on transformers' model. Its WavLM never calls peft's layers, so there W + BA is the weight."""
    stock, ours = AutoModel.from_pretrained(model.folder), trained(model.model)
    layers = [name.removesuffix(".lora_A.default.weight") for name in ours if "lora_A" in name]
    if family == "wavlm":
        weights = copy.deepcopy(ours)
        for name in layers:
            factors = (weights[f"{name}.lora_{side}.default.weight"] for side in "AB")
            parametrize.register_parametrization(stock.get_submodule(name), "weight", LowRank(*factors))
    else:
        peft.get_peft_model(stock, peft.LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules=layers))
        stock.load_state_dict(ours, strict=False)
        weights = trained(stock)

    def pooled(wave):
        (inputs, *_) = model.preprocessor(wave, sampling_rate=16_000, return_tensors="pt").values()
        if family == "whisper":
            return stock.encoder(inputs).last_hidden_state[0, : (len(wave) // 160 + 1) // 2].mean(0)
        return stock(inputs).last_hidden_state[0].mean(0)

    (torch.stack(list(map(pooled, WAVES))) * direction).sum().backward()
    return {name: weight.grad for name, weight in weights.items()}


@devices
@pytest.mark.parametrize("family", [*FAMILIES, "whisper"])
def test_gradients_equal_pefts_on_the_stock_model(family, device, adapted):
    model = adapted(family).train()
    assert is_known(model.model)  # or this would compare transformers with itself
    direction = torch.randn(len(WAVES), model.model.config.hidden_size)
    expected, waves = reference_gradients(family, model, direction), tensors(WAVES, device)
    model.to(device)

    def gradients(bf16):
        model.zero_grad()
        with true_float32():  # in two micro-batches, so that one is recomputed
            backward_batch(model, waves, lambda pooled: (pooled.cpu() * direction).sum(), 0.25, bf16)
        return {name: w.grad for name, w in model.model.named_parameters() if w.grad is not None}

    exact, rounded = gradients(False), gradients(True)
    assert exact.keys() == expected.keys()
    assert max(error(exact[name], expected[name]) for name in expected) < 1e-3
    joined = [torch.cat([each[name].flatten() for name in expected]) for each in (rounded, expected)]
    assert error(*joined) < 0.1


@devices
@pytest.mark.parametrize("family", [*FAMILIES, "whisper"])
def test_merged_equals_unmerged_and_is_a_plain_model_again(family, device, adapted):
    model, waves = adapted(family).to(device), tensors(WAVES, device)

    def features(dtype, grad=False):
        with torch.set_grad_enabled(grad), true_float32(), torch.autocast(device, dtype, dtype is not None):
            return mean_of_last_layer(model, waves).detach().cpu()

    types = None, torch.bfloat16, torch.float16
    apart, unmerged = features(None, grad=True), list(map(features, types))
    Lora().merge(model)
    for dtype, before in zip(types, unmerged, strict=True):
        assert error(before, apart) < (0.03 if dtype else 1e-4)
        assert error(features(dtype), apart) < (0.03 if dtype else 1e-4)
    assert is_known(model.model) and not any("lora" in name for name in model.state_dict())


@pytest.mark.parametrize("bf16", [False, True])
def test_a_frozen_weight_is_converted_once_and_its_input_is_not_saved(bf16, tmp_path):
    model = upstream("hubert", tiny_checkpoint("hubert", tmp_path, **NO_NOISE, **BF16_SAFE))
    with_trained_lora(model, Lora()).train()

    def saved(*shape):
        kept = []
        with (
            torch.autograd.graph.saved_tensors_hooks(kept.append, lambda _: None),
            torch.autocast("cpu", enabled=bf16),
        ):
            mean_of_last_layer(model, tensors(WAVES[:1]))
        return [tensor for tensor in kept if sorted(tensor.shape) == sorted(shape)]

    first, second = saved(96, 32), saved(96, 32)  # the second block's queries, keys and values
    assert len(first) == 1 and first[0].data_ptr() == second[0].data_ptr()
    assert len(saved(12, 64)) == 2  # in each block the activation's input, but not its output


def test_dropout_acts_on_the_adapters_input_in_training_only(tmp_path):
    model = upstream("hubert", tiny_checkpoint("hubert", tmp_path, **NO_NOISE))
    plain = mean_of_last_layer(model, tensors(WAVES))
    Lora(dropout=0.5).prepare(model)
    assert error(mean_of_last_layer(model.train(), tensors(WAVES)), plain) < 1e-5  # it starts as no change
    for weight in trained(model).values():
        nn.init.normal_(weight, std=0.1)
    for training in True, False:
        twice = [mean_of_last_layer(model.train(training), tensors(WAVES)) for _ in range(2)]
        assert torch.equal(*twice) != training


def test_micro_batches_follow_the_model_and_not_the_adapter():
    large, cpu = 300_000_000, torch.device("cpu")
    full, lora = (first_micro_seconds(large, trained, cpu) for trained in (large, 800_000))
    assert lora == pytest.approx(full / 2, rel=0.01) and lora < 20


def test_another_transformers_model_finds_its_own_queries_and_values(tmp_path):
    model = with_trained_lora(upstream("hf", tiny_transformers("Wav2Vec2Conformer", tmp_path)), Lora())
    assert {name.split(".")[-4] for name in trained(model)} == {"linear_q", "linear_v"}
    before = mean_of_last_layer(model, tensors(WAVES))
    Lora().merge(model)
    assert error(mean_of_last_layer(model, tensors(WAVES)), before) < 1e-4


class Own(Upstream):
    def __init__(self):
        super().__init__()
        self.called, self.read, self.tied, self.twin = (nn.Linear(4, 4) for _ in range(4))
        self.twin.weight = self.tied.weight

    def forward(self, wave):
        return self.twin(self.tied(self.called(wave.view(-1, 4)))) @ self.read.weight


@pytest.mark.parametrize(
    ("modules", "message"),
    [
        (None, "no linear layer named q_proj or v_proj .* in Own. .* from called, read.$"),
        (["called", "alled"], "no linear layer named alled in"),
        (["tied"], "no linear layer named tied"),
        (["called", "read"], "LoRA on read would have no effect"),
        (["read"], "LoRA on read would have no effect"),
    ],
)
def test_layers_that_it_cannot_adapt_are_refused(modules, message):
    with pytest.raises(UserError, match=message):
        Lora(modules=modules).prepare(Own())


def test_a_study_stores_only_the_adapter_and_its_export_stands_alone(
    tmp_path, store_folder, monkeypatch, no_figures
):
    monkeypatch.setattr("benchmark.training.upstream.temporary_head.WARM_STEPS", 2)
    folder = tiny_checkpoint("wavlm", tmp_path / "wavlm", num_conv_pos_embeddings=8)
    recipe = toy_recipe(tmp_path / "toy") | {
        "upstreams": [{"upstream": "wavlm", "checkpoint": str(folder)}],
        "strategies": [
            {"name": "frozen", "downstream": "ridge"},
            {"name": "LoRA", "downstream": "ridge", "finetune": {"tuner": "lora", "learning_rate": 0.02}},
        ],
        "seeds": [0],
    }
    run = benchmark.run(recipe, out=tmp_path / "out", device="cpu")
    [stored] = map(load_file, store_folder.rglob("tuned.safetensors"))
    assert len(stored) == 8 and all("lora_" in name for name in stored)
    rows = run.predictions.query("corpus == 'away' and id == 'test0.wav'").set_index("strategy")[PREDICTED]
    assert list(rows.loc["LoRA"]) != pytest.approx(list(rows.loc["frozen"]), abs=1e-3)

    benchmark.export_model(run.folder, upstream="wavlm", strategy="LoRA", out=tmp_path / "model")
    folder.rename(tmp_path / "gone")
    monkeypatch.setenv("BENCHMARK_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(peft, "inject_adapter_in_model", None)
    predicted = benchmark.load_model(tmp_path / "model", device="cpu").predict(
        *soundfile.read(tmp_path / "toy/away/test0.wav")
    )
    assert list(predicted.values()) == pytest.approx(list(rows.loc["LoRA"]), abs=1e-4)
