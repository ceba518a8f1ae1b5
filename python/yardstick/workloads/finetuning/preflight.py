"""Fetches the models and tokenises the data, to find the faults of either before any training."""

import shutil
from typing import Any

import torch

from yardstick.errors import InputError
from yardstick.plan import Json, Plan, Pretrained, Run
from yardstick.sources import check_file, read_source
from yardstick.supervise.preflight import Checked
from yardstick.transforms.lora import add_lora
from yardstick.workloads.finetuning.model import fetch, load_skeleton
from yardstick.workloads.finetuning.workload import Finetuning


def check_finetuning(plan: Plan, tasks: list[Json], checked: Checked) -> list[str]:
    trained: dict[str, int] = {}  # parameters, by setup
    notes: dict[str, None] = {}
    scored_on: dict[tuple[str | None, str], str] = {}  # by scale and arm
    for task in {_setup(task): task for task in tasks}.values():
        subject = plan.run(task) if task["kind"] == "run" else plan.probe(task)
        spec, recipe, corpus = subject.model, subject.recipe, plan.required_corpus(task)
        assert isinstance(spec, Pretrained)
        for file in (*spec.files, *corpus.train, corpus.val):
            checked.once(check_file, file.path, file.sha256)
        fetch(spec)
        skeleton = load_skeleton(spec)
        workload = Finetuning.open(plan, task)
        if spec.lora and spec.lora.bits and (subject.parallel == "fsdp2" or recipe.precision == "fp8"):
            raise InputError(f'{task["name"]}: 4-bit weights work with neither FSDP2 nor fp8. Remove "bits".')
        longest = workload.longest_rows(1, recipe.context).shape[-1]
        if isinstance(subject, Run):
            longest = max(longest, workload.validation_rows(subject).shape[-1])
            found = workload.describe(subject)["examples"]
            notes[_describe_cuts(found["train"], recipe.context)] = None
            if workload.answers:
                workload.open_judge(subject, workload.answers)
                if workload.answers.scorer:
                    read_source(workload.answers.scorer)
            if not (subject.validation and subject.validation.skip):
                scored_on[task.get("scale"), subject.arm] = found["val_digest"]
        _check_model(skeleton, workload, longest, recipe.activation_checkpointing)
        trained[_setup(task)] = sum(p.numel() for p in skeleton.parameters() if p.requires_grad)
    kept = [(_setup(task), plan.run(task).optimizer.weights) for task in tasks if task.get("keepWeights")]
    needed = sum(trained[setup] * (4 if weights == "fp32" else 2) for setup, weights in kept)
    if needed > (free := shutil.disk_usage(plan.folder).free):
        raise InputError(
            f"The kept weights need {needed / 1e9:.3g} GB, and {plan.folder} has {free / 1e9:.3g} GB free. "
            'Free some space, or set "keepWeights" to "first" or "none".'
        )
    for arm in plan.raw.get("arms", ()):
        digests = {scored_on.get((arm.get("scale"), name)) for name in (arm["name"], arm["reference"])}
        if len(digests - {None}) > 1:
            raise InputError(
                f'The losses of "{arm["name"]}" and "{arm["reference"]}" cannot be compared, as their models '
                'have different tokenizers or chat templates. Set "reference": null, or use "scales".'
            )
    return list(notes)


def _setup(task: Json) -> str:
    """The same for tasks that pass or fail together."""
    shape = map(task.get("recipe", task).get, ("context", "activationCheckpointing"))
    return repr([*shape, *map(task.get, ("scale", "arm", "model", "corpus", "validation", "options"))])


def _check_model(skeleton: Any, workload: Finetuning, longest: int, checkpointing: bool) -> None:
    spec = workload.spec
    positions = getattr(skeleton.config.get_text_config(), "max_position_embeddings", None)
    if positions and 0 < positions < longest:
        cure = f'Set "context": {positions}.'
        raise InputError(f"{spec.hf} takes {positions} tokens, and a row has {longest}. {cure}")
    vocab = skeleton.get_input_embeddings().weight.shape[0]
    if (largest := max(workload.train.tokens.max(), workload.val.tokens.max())) >= vocab:
        raise InputError(
            f"The tokenizer of {spec.hf} gives token {largest}, and the model has {vocab} embeddings. "
            "Save the model again after `resize_token_embeddings`."
        )
    if checkpointing and not skeleton.supports_gradient_checkpointing:
        raise InputError(f'{spec.hf} cannot recompute its activations. Remove "activationCheckpointing".')
    if spec.lora:
        with torch.device("meta"):
            add_lora(skeleton, spec.lora, spec.hf)


def _describe_cuts(tally: Json, context: int) -> str:
    text = f"{tally['cut']:,} of {tally['rows']:,} training rows are cut to the context of {context:,} tokens"
    dropped = f", and {tally['dropped']:,} with no answer in it are left out" if tally["dropped"] else ""
    return f"{text}{dropped}."
