import { type JupyterHandlerImpl, ZmqServer } from "tslab/dist/jupyter";
import type { MessageLike, Publisher, Socket } from "zeromq";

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

/** tslab's server, mended: as it is, a burst of outputs loses messages, `idle` among them. */
export async function serve(handler: JupyterHandlerImpl, connectionFile: string): Promise<Endpoints> {
  const server = new ZmqServer(handler, connectionFile);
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
