import Module from "node:module";
import { dirname, join, resolve, sep } from "node:path";
import { packagePath } from "../../core/paths";
import { compiler } from "./compiler";

const NAME = "yardstick-kit";

/** Makes tslab's type checker find the folder `real` at the path `pretended`. */
function pretend(pretended: string, real: string): void {
  const { sys } = compiler;
  const redirect = (path: string): string =>
    `${resolve(path)}${sep}`.startsWith(pretended + sep) ? real + path.slice(pretended.length) : path;
  const { directoryExists, fileExists, getDirectories, readFile, realpath = String } = sys;
  sys.directoryExists = (path) => directoryExists(redirect(path));
  sys.fileExists = (path) => fileExists(redirect(path));
  sys.getDirectories = (path) => getDirectories(redirect(path));
  sys.readFile = (path, encoding) => readFile(redirect(path), encoding);
  sys.realpath = (path) => realpath(redirect(path));
}

/** Lets cells import the very package that runs them, wherever they lie, without writing a link there. */
export function resolveOwnPackage(folder: string): void {
  pretend(join(folder, "node_modules", NAME), packagePath());
  // tslab looks for Node's types inside its own folder, but npm may have hoisted them out of it.
  const tslab = dirname(require.resolve("tslab/package.json"));
  const nodeTypes = require.resolve("@types/node/package.json", { paths: [tslab] });
  pretend(join(tslab, "node_modules", "@types"), resolve(nodeTypes, "../.."));

  const loader = Module as unknown as { _resolveFilename(request: string, ...rest: unknown[]): string };
  const resolveFilename = loader._resolveFilename.bind(Module);
  loader._resolveFilename = (request, ...rest) =>
    resolveFilename(request === NAME ? packagePath() : request, ...rest);
}
