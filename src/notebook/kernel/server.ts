import type { Executor } from "tslab/dist/executor";
import { JupyterHandlerImpl, ZmqServer } from "tslab/dist/jupyter";
import type { MessageLike, Publisher, Socket } from "zeromq";
import type { CellError } from "./errors";

/** Where the kernel listens. A connection file with port 0 leaves the choice to the system. */
export interface Endpoints {
  shell: string;
  iopub: string;
}

/** zeromq refuses a send while another is under way, and tslab does not wait for one. */
function queueSends(socket: Publisher): Pick<Publisher, "send" | "close"> {
  let last = Promise.resolve();
  return {
    send: (frames: MessageLike[]) => {
      last = last.then(() => (socket.closed ? undefined : socket.send(frames)));
      return last;
    },
    close: () => void last.finally(() => socket.close()),
  };
}

type Request = Parameters<ZmqServer["handleExecute"]>[1];

let sendError = (error: CellError): void => console.error(error.traceback.join("\n"));

/** Gives an error output to the cell that runs, or that ran last. */
export function publishError(error: CellError): void {
  sendError(error);
}

/** tslab sends no `error` message. Requests wait in its queue, so each is looked up when its turn comes. */
function routeErrors(server: ZmqServer, handler: JupyterHandlerImpl): void {
  const requests = new WeakMap<object, Request>();
  const errors = new WeakMap<object, CellError>();
  const receive = server.handleExecute.bind(server);
  server.handleExecute = (socket, request) => {
    requests.set(request.content, request);
    return receive(socket, request);
  };
  const enqueue = handler.handleExecute.bind(handler);
  handler.handleExecute = async (content, ...rest) => ({
    ...(await enqueue(content, ...rest)),
    ...errors.get(content),
  });
  const start = Reflect.get(handler, "handleExecuteImpl").bind(handler);
  const handleExecuteImpl = (content: object, ...rest: unknown[]) => {
    sendError = (error) => {
      errors.set(content, error);
      const message = (requests.get(content) as Request).createReply();
      message.header.msg_type = "error";
      message.content = error;
      message.signAndSend(server.connInfo.key, server.iopub);
    };
    return start(content, ...rest);
  };
  Object.assign(handler, { handleExecuteImpl });
}

/** tslab's server, mended: as it is, a burst of outputs loses messages, `idle` among them. */
export async function serve(executor: Executor, connectionFile: string): Promise<Endpoints> {
  const handler = new JupyterHandlerImpl(executor, false);
  const server = new ZmqServer(handler, connectionFile);
  routeErrors(server, handler);
  // The high-water mark counts only if it is lifted between a socket's making and its binding.
  const bindSocket = (socket: Socket & { sendHighWaterMark: number }, port: number): Promise<void> => {
    socket.sendHighWaterMark = 0;
    const { transport, ip } = server.connInfo;
    return socket.bind(transport === "ipc" ? `ipc://${ip}-${port}` : `tcp://${ip}:${port}`);
  };
  Object.assign(server, { bindSocket });
  await server.init();
  const endpoints = { shell: server.shell.lastEndpoint ?? "", iopub: server.iopub.lastEndpoint ?? "" };
  Object.assign(server, { iopub: queueSends(server.iopub) });
  return endpoints;
}
