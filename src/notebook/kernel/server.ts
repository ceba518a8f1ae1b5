/** The kernel's two ways in: Jupyter's sockets, and the IPC channel of a report. Both carry Jupyter's messages. */

import type { Executor } from "tslab/dist/executor";
import { JupyterHandlerImpl, lastWriteDisplayData, ZmqServer } from "tslab/dist/jupyter";
import type { MessageLike, Socket } from "zeromq";
import type { MimeBundle } from "../display";
import type { CellError } from "./errors";

type Display = { data: MimeBundle; transient?: { display_id?: string } };

export type Message =
  | { type: "stream"; content: { name: "stdout" | "stderr"; text: string } }
  | { type: "error"; content: CellError }
  | { type: "display_data" | "update_display_data"; content: Display }
  | { type: "execute_reply"; content: { status: string } };

/** tslab sends no `error` message. So an error goes a display's way, to the cell that runs or that ran last. */
export function publishError(error: CellError): void {
  if (lastWriteDisplayData) lastWriteDisplayData(error as never, false);
  else console.error(error.traceback.join("\n"));
}

async function runCell(handler: JupyterHandlerImpl, code: string, send: (message: Message) => void) {
  let error: CellError | undefined;
  const reply = await handler.handleExecute(
    { code } as never,
    (name, text) => send({ type: "stream", content: { name: name as "stdout" | "stderr", text } }),
    (content: Display | CellError, update) => {
      if ("data" in content) return send({ type: update ? "update_display_data" : "display_data", content });
      error = content;
      send({ type: "error", content });
    },
  );
  send({ type: "execute_reply", content: { ...reply, ...error } });
}

/** Each cell gets a new handler, as one aborts the cells that come within 200 ms of an error. */
export function serveParent(executor: Executor): void {
  process.on("message", (code: string) =>
    runCell(new JupyterHandlerImpl(executor, false), code, (message) => process.send?.(message)),
  );
}

/** tslab's server, mended: as it is, a burst of outputs loses messages, `idle` among them. */
export async function serveJupyter(executor: Executor, connectionFile: string): Promise<void> {
  const handler = new JupyterHandlerImpl(executor, false);
  const server = new ZmqServer(handler, connectionFile);
  server.handleExecute = (shell, request) =>
    runCell(handler, (request.content as { code: string }).code, ({ type, content }) => {
      const message = Object.assign(request.createReply(), { content });
      message.header.msg_type = type;
      message.signAndSend(server.connInfo.key, type === "execute_reply" ? shell : server.iopub);
    });
  // With a timeout, zeromq defers a send, and refuses the next. The mark counts only if it is lifted before binding.
  const bindSocket = (socket: Socket, port: number): Promise<void> => {
    Object.assign(socket, { sendTimeout: 0, sendHighWaterMark: 0 });
    const { transport, ip } = server.connInfo;
    return socket.bind(transport === "ipc" ? `ipc://${ip}-${port}` : `tcp://${ip}:${port}`);
  };
  Object.assign(server, { bindSocket });
  await server.init();
  // After a shutdown, a refused send would be an error to publish, and so on without end.
  const { iopub } = server;
  const send = async (frames: MessageLike[]) => iopub.closed || iopub.send(frames);
  Object.assign(server, { iopub: { send, close: () => iopub.close() } });
}
