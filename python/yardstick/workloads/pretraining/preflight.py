"""Refuses shards that a run could not finish on."""

from concurrent.futures import ThreadPoolExecutor

from yardstick.plan import Json, Plan, Shard
from yardstick.supervise.preflight import Checked
from yardstick.workloads.pretraining.shards import GPT2_VOCAB, check_shard


def check_pretraining(plan: Plan, tasks: list[Json], checked: Checked) -> list[str]:
    demands: dict[Shard, tuple[int, int]] = {}  # the smallest vocabulary and longest context of its runs
    for task in (task for task in tasks if task["kind"] == "run"):
        run, corpus = plan.run(task), plan.required_corpus(task)
        fixed_vocab = isinstance(run.model, str) and not run.model.endswith("-tiny")
        vocab = min(corpus.vocab, GPT2_VOCAB) if fixed_vocab else corpus.vocab
        for shard in (*corpus.train, corpus.val):
            smallest, longest = demands.get(shard, (vocab, 0))
            context = ((shard is corpus.val and run.validation) or run.recipe).context
            demands[shard] = min(smallest, vocab), max(longest, context)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda s: checked.once(check_shard, s.path, *demands[s], s.sha256), demands))
    return []
