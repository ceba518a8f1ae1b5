import Module from "node:module";
import { join, resolve, sep } from "node:path";
import { packagePath } from "../../paths";
import { compiler } from "./compiler";

const NAME = "yardstick-kit";

/** Makes tslab's type checker see this package as installed in `folder`. */
function resolveTypes(folder: string): void {
  const { sys } = compiler;
  const pretended = join(folder, "node_modules", NAME);
  const redirect = (path: string): string =>
    `${resolve(path)}${sep}`.startsWith(pretended + sep)
      ? packagePath() + path.slice(pretended.length)
      : path;
  const { directoryExists, fileExists, readFile, realpath = String } = sys;
  sys.directoryExists = (path) => directoryExists(redirect(path));
  sys.fileExists = (path) => fileExists(redirect(path));
  sys.readFile = (path, encoding) => readFile(redirect(path), encoding);
  sys.realpath = (path) => realpath(redirect(path));
}

function resolveCode(): void {
  const loader = Module as unknown as { _resolveFilename(request: string, ...rest: unknown[]): string };
  const resolveFilename = loader._resolveFilename.bind(Module);
  loader._resolveFilename = (request, ...rest) =>
    resolveFilename(request === NAME ? packagePath() : request, ...rest);
}

/** Lets cells import the very package that runs them, wherever they lie, without writing a link there. */
export function resolveOwnPackage(folder: string): void {
  resolveTypes(folder);
  resolveCode();
}
