import { posix } from "node:path";
import { datasetInfo, getRepoFolderName, listFiles, modelInfo } from "@huggingface/hub";
import { cachePath } from "../../core/paths";
import { readJsonIfWhole } from "../../files/read";
import { writeIfPossible } from "../../files/write";
import { COMMIT, type HubRepo } from "./cache";
import { type Connection, causeOf, HubError } from "./requests";

export interface RemoteFile {
  commit: string;
  path: string;
  size: number;
  /** SHA-256 for a large file, git's SHA-1 for a small one. */
  hash: string;
}

/** Whether a name, from the user or the hub, stays inside the folder that it is joined to. */
export function isRepoPath(path: string): boolean {
  return !/[\\\0]/.test(path) && path.split("/").every((part) => !["", ".", ".."].includes(part));
}

/** Pins a branch or tag, so that all files come from one commit even if it moves meanwhile. */
export async function resolveCommit(repo: HubRepo, revision: string, to: Connection): Promise<string> {
  const query = { ...to, name: repo.name, revision, additionalFields: ["sha" as const] };
  const { sha } = await (repo.type === "dataset" ? datasetInfo(query) : modelInfo(query)).catch(asHubError);
  if (!COMMIT.test(sha ?? "")) throw new HubError("its answer names no commit");
  return sha;
}

/** The files in the folder that holds `name`. A copy is kept, for wildcards in offline mode. */
export async function listBeside(
  name: string,
  { repo, commit }: { repo: HubRepo; commit: string },
  to: Connection,
): Promise<RemoteFile[]> {
  const path = posix.dirname(name).replace(/^\.$/, "");
  const files: RemoteFile[] = [];
  try {
    for await (const entry of listFiles({ ...to, repo, revision: commit, path })) {
      if (entry.type !== "file" || !isRepoPath(entry.path)) continue;
      files.push({ commit, path: entry.path, size: entry.size, hash: entry.lfs?.oid ?? entry.oid ?? "" });
    }
  } catch (error) {
    asHubError(error);
  }
  writeIfPossible(listingFile(name, repo, commit), JSON.stringify(files.map(({ path }) => path)));
  return files;
}

/** The names that `listBeside` last gave, if it has been asked. */
export function namesSeenBeside(name: string, repo: HubRepo, commit: string): string[] {
  return (readJsonIfWhole(listingFile(name, repo, commit)) as string[] | null) ?? [];
}

function listingFile(name: string, repo: HubRepo, commit: string): string {
  return cachePath("hub-listings", getRepoFolderName(repo), commit, posix.dirname(name), "names.json");
}

/** A body that is cut off, or is a proxy's page and not JSON, fails inside the SDK. */
function asHubError(error: unknown): never {
  if (error instanceof HubError) throw error;
  throw new HubError(error instanceof SyntaxError ? "its answer is not JSON" : causeOf(error));
}
