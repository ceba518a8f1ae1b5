import gc
from dataclasses import replace

import pytest
import torch
from plans import probe_memory

from yardstick.flashoptim.split_error import measure_split_error
from yardstick.optim.arms import ARMS, FLASH
from yardstick.optim.storage import measure_storage
from yardstick.parallel.ranks import ALONE
from yardstick.plan import Probe
from yardstick.probes.memory import Stepper, measure_peak
from yardstick.supervise.locks import DeviceTurn
from yardstick.workloads.pretraining.probe import LeanCrossEntropy, random_subject

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (ARMS["ref"], [4, 4, 8]),
        (FLASH, [2, 2, 3.125]),
        (replace(FLASH, gradient_release=True), [2, 0, 3.125]),
        (replace(FLASH, momentum="bf16", variance="bf16"), [2, 2, 5]),
        (replace(FLASH, momentum="fp32", variance="fp32"), [2, 2, 9]),
        (replace(FLASH, weights="fp32"), [4, 4, 2.125]),
        (replace(FLASH, algorithm="lion"), [2, 2, 2.0625]),
        (replace(ARMS["ref"], algorithm="sgd"), [4, 4, 4]),
    ],
)
def test_bytes_per_parameter(spec, expected, tmp_path):
    record = probe_memory(Probe("v", "gpt-tiny", spec, 2, 16), None, CPU, DeviceTurn(tmp_path / "turn"))
    count = record["n_params"]
    assert [sum(part.values()) / count for part in record["storage"].values()] == expected
    assert record["checkpoint_bytes"] / count == expected[0] + expected[2]
    assert record["peak_bytes"] > sum(expected) * count
    assert (record["step_ms"] is None) == spec.gradient_release


def test_resnets_head_can_stay_in_full_precision():
    probe = Probe("v", "resnet50", replace(FLASH, algorithm="sgd"), 1, 0, full_precision_head=True)
    subject = random_subject(probe, None, CPU)
    stepper = Stepper(subject, subject.build(), ALONE, set())  # a whole probe of it takes 15 s
    storage = measure_storage(stepper.model, stepper.built.optimizer, built_in=True)
    wide = 2048 * 1000 + 1000 + 53_120  # fc, and the batch norms
    assert storage["weights"] == {"float32": 4 * wide, "bfloat16": 2 * (25_557_032 - wide)}
    assert storage["optimizer"]["float32"] == 4 * wide


@pytest.mark.gpu
def test_cuda_gradient_release_does_not_raise_the_peak(tmp_path):
    def peak(spec):
        gc.collect()
        probe, turn = Probe("v", "gpt-30m", spec, 8, 1024), DeviceTurn(tmp_path / "turn")
        return probe_memory(probe, None, torch.device("cuda"), turn)["peak_bytes"]

    assert peak(FLASH) + (4 << 20) >= peak(replace(FLASH, gradient_release=True))


def test_cpu_peak_counts_what_is_kept_and_what_the_work_holds():
    kept = []

    def set_up():
        kept.append(torch.zeros(1000))
        torch.zeros(1_000_000)

    assert measure_peak(CPU, set_up, lambda _: torch.zeros(5000))[1] == 4 * 6000


def test_cpu_peak_is_not_lowered_by_freeing_an_earlier_measurements_garbage():
    def cycle():
        held = [torch.zeros(1000)]
        held.append(held)

    measure_peak(CPU, cycle, lambda _: torch.zeros(1))
    assert measure_peak(CPU, gc.collect, lambda _: torch.zeros(5000))[1] == 4 * 5000


def test_lean_loss_is_cross_entropy():
    logits, targets = torch.randn(70, 11, requires_grad=True), torch.randint(11, (70,))
    losses = (LeanCrossEntropy.apply(logits * 1, targets), torch.nn.functional.cross_entropy(logits, targets))
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss * 3, logits) for loss in losses))


def test_split_errors_at_exponent_zero_are_those_of_uniform_rounding():
    record = measure_split_error(CPU)
    at = record["exponents"].index(0)
    errors = {name: scheme["mean_relative_error"][at] for name, scheme in record["schemes"].items()}
    mean_inverse = 0.6931  # of values spread evenly over [1, 2)
    assert errors["bf16"] == pytest.approx(2**-7 / 4 * mean_inverse, rel=0.03)
    assert errors["bf16+int8"] == pytest.approx(2**-8 / 127 / 4 * mean_inverse, rel=0.03)
    assert (record["exhaustive"], record["values"]) == (False, 255 << 14)
