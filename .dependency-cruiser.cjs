/** A folder of `src` imports only from the lines above its own. Tests may import anything. */
const LAYERS = [
  ["core"],
  ["files"],
  ["corpus", "stats"],
  ["checks"],
  ["verdict"],
  ["store"],
  ["logs"],
  ["plots"],
  ["workloads"],
  ["design", "html"],
  ["launch", "flashoptim"],
  ["diff"],
  ["notebook"],
  ["report"],
  ["cli"],
];

const oneWay = LAYERS.flatMap((line, index) =>
  line.map((folder) => ({
    name: `${folder}-imports-only-from-above`,
    severity: "error",
    from: { path: `^src/${folder}/` },
    to: { path: "^src/", pathNot: `^src/(${[...LAYERS.slice(0, index).flat(), folder].join("|")})/` },
  })),
);

module.exports = {
  forbidden: [
    ...oneWay,
    { name: "no-cycle", severity: "error", from: {}, to: { circular: true } },
    {
      name: "no-folder-outside-the-layers",
      severity: "error",
      from: { path: "^src/[^/]+/", pathNot: `^src/(${LAYERS.flat().join("|")})/` },
      to: {},
    },
  ],
  options: { includeOnly: "^src/", exclude: "\\.test\\.ts$|/testing/", tsPreCompilationDeps: true },
};
