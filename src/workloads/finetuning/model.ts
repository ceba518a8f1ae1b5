/** A pretrained model's files, and the revision that stands for them. Python never needs the user's token. */

import { readdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { z } from "zod";
import { InputError } from "../../core/errors";
import { digest } from "../../core/identity";
import { ModelFiles } from "../../core/plan";
import { sha256Of } from "../../corpus/hash";
import { fetchHubFiles, listHubFiles } from "../../corpus/hub/fetch-files";
import { resolveLocal } from "../../corpus/patterns";
import type { Watch } from "../../corpus/progress";
import { HUB_REPO } from "../../corpus/source";
import { isFolder, unreadable } from "../../files/read";
import type { Input, Lookup } from "../input";
import { findData, LinkedShard } from "../trainer/data";
import type { PretrainedSetting } from "./settings";

const Model = ModelFiles.extend({
  hf: z.string(),
  revision: z.string(),
  files: z.array(LinkedShard).optional(),
});
type Model = z.infer<typeof Model>;

const SETTINGS =
  /^((config|tokenizer(_config)?|special_tokens_map|added_tokens|vocab|chat_template|tekken)\.json|(merges|vocab)\.txt|chat_template\.jinja|.+\.(model|tiktoken))$/;
/** In transformers' order of preference. */
const WEIGHTS = [/^model.*\.safetensors(\.index\.json)?$/, /^pytorch_model.*\.bin(\.index\.json)?$/];

/** As in transformers, a folder wins over a hub name that is spelt the same. */
export function isModelFolder(hf: string, baseDir: string): boolean {
  return !HUB_REPO.test(hf) || isFolder(resolveLocal(hf, baseDir));
}

/** Only what decides a result, so that a model card or a saved optimizer costs no download and no new identity. */
function neededFiles(names: string[], { trustRemoteCode }: PretrainedSetting, where: string): string[] {
  const weights = WEIGHTS.find((kind) => names.some((name) => kind.test(name)));
  if (!weights || !names.includes("config.json")) {
    const cure = names.includes("adapter_config.json")
      ? "It holds an adapter: merge that into its base model first."
      : "It needs the files that `save_pretrained` writes.";
    throw new InputError(`${where} has no ${weights ? "config.json" : "model.safetensors"}. ${cure}`);
  }
  const isCode = (name: string) => trustRemoteCode && name.endsWith(".py");
  return names.filter((name) => SETTINGS.test(name) || weights.test(name) || isCode(name)).sort();
}

async function readModelFolder(setting: PretrainedSetting, lookup: Lookup): Promise<Model> {
  const { baseDir, shardFiles, ...watch } = lookup;
  const folder = resolveLocal(setting.hf, baseDir);
  if (!isFolder(folder))
    throw new InputError(
      `The model ${setting.hf} is no hub name like owner/name, and ${folder} is no folder.`,
    );
  if (setting.revision) throw new InputError(`The model ${folder} is a folder. Remove its "revision".`);
  const hashes: [name: string, sha256: string][] = [];
  try {
    for (const name of neededFiles(await readdir(folder), setting, folder))
      hashes.push([name, await sha256Of(join(folder, name), watch)]);
  } catch (error) {
    throw unreadable((error as NodeJS.ErrnoException).path ?? folder, error);
  }
  const revision = digest(hashes);
  const files = hashes.map(([name, sha256]) => {
    shardFiles.set(sha256, join(folder, name));
    return { path: `.work/shards/${revision}/${name}`, sha256, tokens: 0 };
  });
  return { hf: basename(folder), revision, files };
}

/** Downloads into the hub's cache. A study keeps the commit that it has `known`, wherever the branch has gone. */
async function fetchModel(setting: PretrainedSetting, watch: Watch, known?: Model): Promise<Model> {
  const repo = { type: "model", name: setting.hf } as const;
  const fetch = async (revision: string | undefined, names: string[]) =>
    (await fetchHubFiles({ repo, revision }, [names], watch)).flat();
  const snapshot = dirname((await fetch(known?.revision ?? setting.revision, ["config.json"]))[0] ?? "");
  const commit = basename(snapshot);
  const names = known?.names ?? neededFiles(await listHubFiles(repo, commit, watch), setting, repo.name);
  await fetch(commit, names);
  return { hf: setting.hf, revision: commit, names };
}

export function modelInput(setting: PretrainedSetting): Input<Model> {
  return {
    section: "models",
    schema: Model,
    // A folder that is gone may look like a name on the hub.
    keys: (rebase) => [digest({ ...setting, hf: [rebase(setting.hf)] }), digest(setting)],
    find(known, lookup) {
      const isLocal = known?.files !== undefined || isModelFolder(setting.hf, lookup.baseDir);
      const find = () => (isLocal ? readModelFolder(setting, lookup) : fetchModel(setting, lookup, known));
      return findData(isLocal, known, lookup.fetch, find);
    },
  };
}
