import pytest
from torch.utils.flop_counter import FlopCounterMode

from perf import extraction, finetuning
from perf.stock import Stock, StockWhisper
from perf.workload import flops, random_whisper
from tests.tiny import BF16_SAFE, tiny_checkpoint
from tests.upstreams.reference import CPU, noise


@pytest.mark.parametrize("family", ["data2vec", "whisper"])
def test_the_operation_count_is_torchs(family, tmp_path):
    if family == "whisper":
        stock = StockWhisper(random_whisper(tmp_path, 2, 16), CPU)
    else:
        stock = Stock(tiny_checkpoint(family, tmp_path), CPU)
    inputs = stock.prepare(noise(20_000))
    stock.model.set_attn_implementation("eager")
    with FlopCounterMode(display=False) as counter:
        stock(inputs)
    assert sum(flops(stock.model.config, [20_000])) == counter.get_total_flops()


def test_both_sides_of_each_row_agree(tmp_path, monkeypatch):
    folder, rows = tiny_checkpoint("hubert", tmp_path, **BF16_SAFE), []
    for suite, scale in (extraction, 1), (finetuning, 0.01):  # a few clips tell their spread too roughly
        monkeypatch.setattr(suite, "peak_flops", lambda device, dtype: 1e12)
        rows += suite.rows("hubert", folder, ["emotale"], CPU, scale)
    rows += extraction.rows("whisper", random_whisper(tmp_path / "whisper", 1, 16), ["emotale"], CPU, 0.01)
    assert len(rows) >= 5
    assert [(row.work, row.agreement) for row in rows if not row.agrees] == []
