"""Fetches the models and tokenises the data, to find the faults of either before any training."""

from typing import Any

import torch

from yardstick.errors import InputError
from yardstick.plan import Json, Plan, Pretrained, Run
from yardstick.sources import check_file, read_source
from yardstick.supervise.preflight import Checked
from yardstick.transforms.lora import add_lora
from yardstick.workloads.finetuning.keep import check_room, weights_folder
from yardstick.workloads.finetuning.model import fetch, load_skeleton
from yardstick.workloads.finetuning.workload import Finetuning


def check_finetuning(plan: Plan, tasks: list[Json], checked: Checked) -> list[str]:
    trained: dict[str, int] = {}  # parameters, by setup
    notes: dict[str, None] = {}
    scored_on: dict[tuple[str | None, str], str] = {}  # by scale and arm
    for task in {_setup(task): task for task in tasks}.values():
        subject = plan.run(task) if task["kind"] == "run" else plan.probe(task)
        spec, corpus = subject.model, plan.required_corpus(task)
        assert isinstance(spec, Pretrained)
        for file in (*spec.files, *corpus.train, corpus.val):
            checked.once(check_file, file.path, file.sha256)
        fetch(spec)
        skeleton = load_skeleton(spec)
        workload = Finetuning.open(plan, task)
        recipe = subject.recipe
        if spec.lora and spec.lora.bits and (subject.parallel == "fsdp2" or recipe.precision == "fp8"):
            raise InputError(f'{task["name"]}: 4-bit weights work with neither FSDP2 nor fp8. Remove "bits".')
        longest = workload.longest_rows(1, recipe.context).shape[-1]
        if isinstance(subject, Run):
            longest = max(longest, workload.validation_rows(subject).shape[-1])
            found = workload.describe(subject)["examples"]
            notes[_describe_cuts(found["train"], recipe.context)] = None
            if workload.answers:
                workload.open_judge(subject)
                if workload.answers.scorer:
                    read_source(workload.answers.scorer)
            if not (subject.validation and subject.validation.skip):
                scored_on[task.get("scale"), subject.arm] = found["val_digest"]
        _check_model(skeleton, workload, longest, recipe.activation_checkpointing)
        trained[_setup(task)] = sum(p.numel() for p in skeleton.parameters() if p.requires_grad)
    kept = [task for task in tasks if weights_folder(plan, task)]
    widths = [4 if plan.run(task).optimizer.weights == "fp32" else 2 for task in kept]
    check_room(plan.folder, sum(trained[_setup(task)] * n for task, n in zip(kept, widths, strict=True)))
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
    recipe = task.get("recipe", task)
    shape = [recipe.get(key) for key in ("context", "activationCheckpointing")]
    return repr(
        [*shape, *(task.get(key) for key in ("scale", "arm", "model", "corpus", "validation", "options"))]
    )


def _check_model(skeleton: Any, workload: Finetuning, longest: int, checkpointing: bool) -> None:
    spec = workload.spec
    positions = getattr(skeleton.config.get_text_config(), "max_position_embeddings", None)
    if positions and 0 < positions < longest:
        raise InputError(
            f'{spec.hf} takes {positions} tokens, and a row has {longest}. Set "context": {positions}.'
        )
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
    return text + (
        f", and {tally['dropped']:,} with no answer in it are left out." if tally["dropped"] else "."
    )
