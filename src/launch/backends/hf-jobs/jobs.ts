import { getJob, runJob } from "@huggingface/hub";
import { retrying } from "../../../corpus/hub/requests";
import type { Submission } from "../submissions";
import { type Account, isRefusal, openAccount, unless } from "./account";

/** The SDK's own type lacks most of the stages that the service sends. */
const ENDED = ["COMPLETED", "CANCELED", "ERROR", "DELETED"];

export interface JobState {
  /** Unknown for a job that never started, or that the service has forgotten. */
  id?: string;
  stage: string;
  message?: string | null;
  hasEnded: boolean;
}

export type JobSpec = Omit<Parameters<typeof runJob>[0], keyof Account | "credentials" | "labels">;

const nameOf = ({ id }: Submission, index: number): string => `${id}-${index}`;

export function accountOf({ namespace = "" }: Submission, signal?: AbortSignal): Account {
  return openAccount(namespace, signal);
}

export function pageOf({ hubUrl, namespace }: Account, jobId: string): string {
  return `${hubUrl}/jobs/${namespace}/${jobId}`;
}

/** Gives the new job's id. A request whose answer is lost may have started it, so none is sent twice. */
export async function startJob(submission: Submission, index: number, spec: JobSpec): Promise<string> {
  // No interrupt cuts this short: a job that costs money must not start unseen.
  const account = accountOf(submission);
  const labels = { name: nameOf(submission, index) };
  try {
    return (await runJob({ ...account, ...spec, labels })).id;
  } catch (error) {
    if (isRefusal(error)) throw error;
    const id = await retrying({}, () => findId(submission, index, account)).catch(() => undefined);
    if (id) return id;
    throw error;
  }
}

export async function stateOf(submission: Submission, index: number, account: Account): Promise<JobState> {
  const jobId = submission.jobs[index]?.id ?? (await findId(submission, index, account));
  const job = jobId ? await getJob({ ...account, jobId }).catch(unless(404)) : undefined;
  if (!job) return { stage: "DELETED", hasEnded: true };
  const { stage, message } = job.status;
  return { id: jobId, stage, message, hasEnded: ENDED.includes(stage) };
}

/** The list comes in pages, of which the SDK's `listJobs` gives only the first. */
async function findId(submission: Submission, index: number, account: Account): Promise<string | undefined> {
  const name = nameOf(submission, index);
  let page: string | undefined = `${account.hubUrl}/api/jobs/${account.namespace}?label=name%3D${name}`;
  while (page) {
    const response: Response = await account.fetch(page);
    const jobs = (await response.json()) as { id: string; labels?: Record<string, string> }[];
    const found = jobs.find(({ labels }) => labels?.name === name);
    if (found) return found.id;
    page = /<([^>]+)>;\s*rel="next"/.exec(response.headers.get("link") ?? "")?.[1];
  }
  return undefined;
}
