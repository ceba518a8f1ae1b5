"""What a CPU can run of `yardstick bench`."""

from argparse import Namespace

import numpy as np
import pytest

from yardstick.bench import runs
from yardstick.bench.__main__ import measure, write_random_shard
from yardstick.errors import InputError


def test_a_steady_speed_comes_from_a_real_studys_curve(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    monkeypatch.setattr(runs, "CONTEXT", 1)  # or it would evaluate on 240 rows of 1,024 tokens
    monkeypatch.setattr(runs, "STEADY", [("flash", None, 2, 16, "free")])
    given, shard = Namespace(size="gpt-tiny", sequences=8 * 2 * 16), write_random_shard(tmp_path / "t.bin")
    (row,) = runs.measure_steady_speeds(given, shard, 1e9, tmp_path)
    elapsed = np.loadtxt(tmp_path / "runs/0.csv", delimiter=",", skiprows=1)[:, 1]
    assert (row["arm"], row["engine"], row["start_s"], len(elapsed)) == ("flash", "plain", elapsed[0], 8)
    assert row["tokens_per_s"] == pytest.approx(5 * 2 * 16 / (elapsed[7] - elapsed[2]))
    matrices, attention = 2 * 12 * 64**2 + 2048 * 64, 2 * 16 * 64  # multiplications for a token
    share = row["tokens_per_s"] * 6 * (matrices + attention) / 1e9
    assert row["share_of_matrix_rate"] == pytest.approx(share)


def test_it_refuses_a_machine_without_bf16(tmp_path, monkeypatch):
    monkeypatch.setattr("yardstick.bench.__main__.has_bf16", lambda _: False)
    with pytest.raises(InputError, match="needs a CUDA GPU with bf16"):
        next(measure(Namespace(), tmp_path))
