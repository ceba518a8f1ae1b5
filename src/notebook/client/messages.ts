/** The Jupyter wire format: routing frames, a delimiter, a signature, then four JSON frames. */

import { createHmac, randomUUID } from "node:crypto";
import type { MimeBundle } from "../display";

const DELIMITER = "<IDS|MSG>";

/** The kernel's messages that the client reads. */
export type Message = { parentId: string | undefined } & (
  | { type: "status"; content: { execution_state: "busy" | "idle" } }
  | { type: "stream"; content: { name: "stdout" | "stderr"; text: string } }
  | { type: "error"; content: { traceback: string[] } }
  | {
      type: "display_data" | "update_display_data";
      content: { data: MimeBundle; transient?: { display_id?: string } };
    }
  | { type: "execute_reply" | "kernel_info_reply"; content: { status?: "ok" | "error" | "abort" } }
);

function sign(key: string, frames: (string | Buffer)[]): string {
  const hmac = createHmac("sha256", key);
  for (const frame of frames) hmac.update(frame);
  return hmac.digest("hex");
}

export function encodeRequest(key: string, type: string, content: object): { id: string; frames: string[] } {
  const id = randomUUID();
  const header = { msg_id: id, msg_type: type, session: "report", username: "", version: "5.3" };
  const body = [header, {}, {}, content].map((part) => JSON.stringify(part));
  return { id, frames: [DELIMITER, sign(key, body), ...body] };
}

export function decodeMessage(key: string, frames: Buffer[]): Message {
  const start = frames.findIndex((frame) => frame.equals(Buffer.from(DELIMITER)));
  const body = frames.slice(start + 2, start + 6);
  if (frames[start + 1]?.toString() !== sign(key, body))
    throw new Error("A kernel message has a wrong signature.");
  const [header, parent, , content] = body.map((frame) => JSON.parse(frame.toString()));
  return { type: header.msg_type, parentId: parent.msg_id, content };
}
