/**
 * Builds `dist/vendor`. As published, danfojs-node downloads from two hosts outside the npm registry when it
 * is installed, and `overrides` do not reach a consumer's install: so it ships bundled, with its types.
 */

import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { build, transform } from "esbuild";
import { writeNotices } from "./notices.mjs";
import { filesBelow, root } from "./stamp.mjs";

const modules = join(root, "node_modules");

const leftOut = (what) => `
  function refuse() { throw new Error("This build of danfojs cannot ${what}."); }
  module.exports = new Proxy(refuse, { get: (_, key) => key !== "__esModule" && module.exports });`;

/** What danfojs gets in place of these packages. */
const SUBSTITUTES = {
  "@tensorflow/tfjs-node": `
    import { env } from "@tensorflow/tfjs-core";
    import "@tensorflow/tfjs-core/dist/public/chained_ops/register_all_chained_ops";
    import "@tensorflow/tfjs-backend-cpu";
    export * from "@tensorflow/tfjs-core";
    export * as data from "@tensorflow/tfjs-data";
    env().set("PROD", true); // Silences the banner that recommends the native backend.`,
  mathjs: `export { mean, median, mode, std, variance } from "${join(modules, "mathjs/lib/esm/number.js").replaceAll("\\", "/")}";`,
  xlsx: leftOut("read or write Excel files: use CSV"),
  request: leftOut("read from a URL: download the file first"),
  "node-fetch": leftOut("read from a URL: download the file first"),
  "plotly.js-dist-min": leftOut("plot: use plotFrame(frame, { x, y })"),
};

const substitute = {
  name: "substitute",
  setup(bundler) {
    bundler.onResolve({ filter: /^[^.]/ }, ({ path }) =>
      Object.hasOwn(SUBSTITUTES, path) ? { path, namespace: "substitute" } : undefined,
    );
    const load = ({ path }) => ({ contents: SUBSTITUTES[path], resolveDir: root });
    bundler.onLoad({ filter: /./, namespace: "substitute" }, load);
  },
};

/** Returns the paths of the files that went into the bundle. */
async function bundleDanfo(folder) {
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints: ["danfojs-node"],
    outfile: join(folder, "index.js"),
    bundle: true,
    platform: "node",
    target: "node20",
    // Chained ops exist only as ES modules, and must extend the same Tensor class that the rest uses.
    mainFields: ["module", "main"],
    // Names stay: danfojs and tfjs look at constructors' names.
    minifyWhitespace: true,
    minifySyntax: true,
    legalComments: "eof",
    metafile: true,
    plugins: [substitute],
  });
  const [{ inputs }] = Object.values(metafile.outputs);
  return Object.keys(inputs).filter((file) => inputs[file].bytesInOutput > 0);
}

/** What is replaced in danfojs's types, and by what. */
const TYPE_CHANGES = [
  // Types from packages that a consumer will not have become `any`.
  [
    /^import \{? ?([\w, ]+?) ?\}? from ["'](?!\.|stream["']).*$/gm,
    (_, names) => names.replace(/(\w+),? ?/g, "type $1 = any; "),
  ],
  [/\b(eq|ne)\(other: Series \|/g, "$& string | boolean |"],
  // Tab offers no internals, and still offers a frame's columns once its rows are filtered or sorted.
  [/^ +(private |protected )?\$\w+.*;$/gm, ""],
  [/^( +(?:query|sortValues|head|tail|dropNa|copy)\([^()]*\): )DataFrame;/gm, "$1this;"],
];

function copyDanfoTypes(folder) {
  cpSync(join(modules, "danfojs-node/dist"), folder, { recursive: true, filter: (f) => !f.endsWith(".js") });
  for (const file of filesBelow(folder).filter((name) => name.endsWith(".d.ts"))) {
    const changed = (types, [pattern, change]) => types.replace(pattern, change);
    writeFileSync(file, TYPE_CHANGES.reduce(changed, readFileSync(file, "utf8")));
  }
  writeFileSync(join(folder, "index.d.ts"), 'export * from "./danfojs-node/src/index";\n');
}

export async function buildVendor(folder) {
  rmSync(folder, { recursive: true, force: true });
  copyDanfoTypes(join(folder, "danfo"));
  const bundled = await bundleDanfo(join(folder, "danfo"));
  const plotly = "node_modules/plotly.js-dist/plotly.js";
  const { code } = await transform(readFileSync(join(root, plotly)), { minify: true, legalComments: "eof" });
  writeFileSync(join(folder, "plotly.min.js.gz"), gzipSync(code));
  writeNotices(join(folder, "NOTICES.txt"), [...bundled, plotly]);
}
