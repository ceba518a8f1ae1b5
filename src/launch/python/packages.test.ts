import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, utimesSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { scratchFolder, write } from "../../testing/scratch";
import { type Job, pythonForRounds } from "../backend";
import { withExtras } from "./extras";
import {
  fingerprint,
  locatePython,
  type Python,
  readRequirements,
  resolvePython,
  type SetupOptions,
  whyNoTorch,
} from "./interpreter";
import { ensurePackages, indexArguments, installedVersions, setUpPython } from "./packages";

const wheels = scratchFolder();
const FLASHOPTIM_VERSION = readRequirements("cuda")[0]?.split("==")[1] as string;
let python: Python;

/** An empty package. pip looks nowhere but in this folder. */
async function buildWheel(name: string, version: string, needs?: string): Promise<string> {
  const [cwd, info] = [scratchFolder(), `${name}-${version}.dist-info`];
  const dependency = needs ? `Requires-Dist: ${needs}\n` : "";
  write(join(cwd, `${name}.py`), `VERSION = "${version}"\n`);
  write(
    join(cwd, info, "METADATA"),
    `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}\n${dependency}`,
  );
  write(join(cwd, info, "WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
  write(join(cwd, info, "RECORD"), "");
  const wheel = join(wheels, `${name}-${version}-py3-none-any.whl`);
  await execa(python.executable, ["-m", "zipfile", "-c", wheel, `${name}.py`, info], { cwd });
  return wheel;
}

async function evaluate({ executable, env }: Python, module: string, attribute: string): Promise<string> {
  return (await execa(executable, ["-c", `import ${module}; print(${module}.${attribute})`], { env })).stdout;
}

beforeAll(async () => {
  const pip = { PIP_CONFIG_FILE: devNull, PIP_NO_INDEX: "1", PIP_FIND_LINKS: `file://${encodeURI(wheels)}` };
  for (const [name, value] of Object.entries({
    ...pip,
    YARDSTICK_CACHE: scratchFolder(),
    YARDSTICK_PYTHON: "",
  })) {
    vi.stubEnv(name, value);
  }
  python = await locatePython();
});
afterAll(() => void vi.unstubAllEnvs());

describe("the private environment", () => {
  it("is made once by two commands, over the remains and the lock of a killed one", async () => {
    const remains = write(join(`${python.managed}`, "bin", "python"), "cut short");
    mkdirSync(`${python.managed}.lock`);
    utimesSync(`${python.managed}.lock`, 0, 0);
    const messages: string[] = [];
    await Promise.all(
      [0, 100].map(async (delay) => {
        await new Promise((resolve) => setTimeout(resolve, delay));
        await resolvePython({ onMessage: (message) => messages.push(message) });
      }),
    );
    expect(messages.filter((message) => message.startsWith("Making"))).toHaveLength(1);
    expect(await evaluate({ ...python, executable: remains }, "sys", "prefix")).toBe(python.managed);
  });

  it("gives pip's reason when an install fails, and repairs a half-installed package next time", async () => {
    await expect(ensurePackages(python, ["cuda"])).rejects.toThrow(
      /pip could not install flashoptim[\s\S]*No matching/,
    );
    const site = await evaluate(python, "sysconfig", 'get_path("purelib")');
    const metadata = `Metadata-Version: 2.1\nName: flashoptim\nVersion: ${FLASHOPTIM_VERSION}\n`;
    write(join(site, `flashoptim-${FLASHOPTIM_VERSION}.dist-info`, "METADATA"), metadata);
    const wheel = await buildWheel("flashoptim", FLASHOPTIM_VERSION);
    await ensurePackages(python, ["cuda"]);
    expect(await evaluate(python, "flashoptim", "VERSION")).toBe(FLASHOPTIM_VERSION);
    rmSync(wheel);
    const onMessage = vi.fn();
    await ensurePackages(python, ["cuda"], { onMessage });
    expect(onMessage).not.toHaveBeenCalled();
  });
});

describe("a Python that the pinned torch has no build for", () => {
  const tooNew = (file: string) => chmodSync(write(file, "#!/bin/sh\necho Python 3.15.0\n"), 0o755);

  it("is passed over, and an environment that was made with it is made again", async () => {
    const [bin, { PATH, YARDSTICK_CACHE }] = [scratchFolder(), process.env];
    tooNew(join(bin, "python3"));
    chmodSync(
      write(join(bin, "python"), '#!/bin/sh\necho Python 3.12.1; [ -z "$3" ] || mkdir -p "$3/made"\n'),
      0o755,
    );
    vi.stubEnv("PATH", `${bin}:${PATH}`);
    vi.stubEnv("YARDSTICK_CACHE", scratchFolder());
    const { executable, managed } = await locatePython({ gpu: false });
    tooNew(executable);
    write(join(`${managed}`, "created"), "");
    await resolvePython({ gpu: false });
    expect(readdirSync(`${managed}`).sort()).toEqual(["created", "made"]);

    rmSync(join(bin, "python"));
    vi.stubEnv("PATH", bin);
    await expect(resolvePython({ gpu: false })).rejects.toThrow(/no build for Python 3.15.0. Install/);
    vi.stubEnv("PATH", PATH);
    vi.stubEnv("YARDSTICK_CACHE", YARDSTICK_CACHE);
  });

  it.each([
    ["Intel(R) Core(TM) i9", "23.1.0", /no build for Intel Macs/],
    ["Apple M1", "22.6.0", /no build for macOS 13 or older/],
    ["Apple M1", "23.0.0", /^null$/],
  ])("is any on a Mac with %s and Darwin %s", (cpu, release, expected) => {
    expect(String(whyNoTorch("darwin", cpu, release))).toMatch(expected);
  });
});

describe("a study's own packages", () => {
  it("come with just the dependencies that are absent, and leave the interpreter as it was", async () => {
    await buildWheel("inner", "1.0", "flashoptim");
    await buildWheel("outer", "2.0", "inner");
    const extended = await withExtras(python, { requires: ["outer==2.0"], flashoptim: null }, false, {});
    expect(await evaluate(extended, "inner", "VERSION")).toBe("1.0");
    expect(readdirSync(extended.env.PYTHONPATH?.split(":").at(-1) as string)).not.toContain("flashoptim.py");
    expect((await installedVersions(python)).has("outer")).toBe(false);
  });

  it("put a pinned flashoptim before the installed one, where there is CUDA", async () => {
    const extras = { requires: [], flashoptim: await buildWheel("flashoptim", "9.9", "unobtainable") };
    expect(await withExtras(python, extras, false, {})).toEqual(python);
    expect(await evaluate(await withExtras(python, extras, true, {}), "flashoptim", "VERSION")).toBe("9.9");
  });

  it("may not replace torch", async () => {
    await Promise.all([buildWheel("torch", "1.0"), buildWheel("dated", "1.0", "torch<2")]);
    const extras = { requires: ["dated"], flashoptim: null };
    await expect(withExtras(python, extras, false, {})).rejects.toThrow("would replace torch with 1.0");
  });
});

it("a user's interpreter is checked and never changed", async () => {
  const named = { ...python, managed: null };
  await expect(ensurePackages(named, ["base"])).rejects.toThrow(/lacks torch, numpy.*-m pip install torch==/);
  expect(existsSync(join(`${python.managed}`, "base.installing"))).toBe(false);
});

describe("what is installed", () => {
  /** A machine with this GPU, whose private environments have a pip that only notes its arguments. */
  async function pretend(
    driver: string,
    capability: string,
    options: SetupOptions = { gpu: true },
  ): Promise<() => string> {
    const bin = scratchFolder();
    const program = (file: string, body: string) => chmodSync(write(file, `#!/bin/sh\n${body}\n`), 0o755);
    program(
      join(bin, "nvidia-smi"),
      `case "$1" in *compute_cap*) echo "0, ${capability}";; *) echo "0, GPU-a, ${driver}, Model";; esac`,
    );
    vi.stubEnv("PATH", `${bin}:${process.env.PATH}`);
    vi.stubEnv("CUDA_VISIBLE_DEVICES", undefined);
    vi.stubEnv("YARDSTICK_CACHE", scratchFolder());
    const { executable, managed } = await locatePython(options);
    program(executable, `[ "$3" != install ] || echo "$@" >>"$0.asked"; [ "$1" != -c ] || echo []`);
    write(join(`${managed}`, "created"), "");
    return () => readFileSync(`${executable}.asked`, "utf8");
  }

  it.each([
    ["535.104.05", "8.0"],
    ["580.65.06", "7.0"],
  ])("is the CUDA 12.6 build with driver %s and capability %s", async (driver, capability) => {
    const asked = await pretend(driver, capability);
    expect((await setUpPython(["base"], { gpu: true })).managed).toMatch(/cu126-\w+$/);
    expect(asked()).toMatch(/ torch==[\d.]+\+cu126 --extra-index-url \S+\/cu126$/m);
  });

  it("is PyPI's build on a current machine, and for a cluster whatever the login node has", async () => {
    const asked = await pretend("580.65.06", "9.0");
    const { managed } = await setUpPython(["base"], { gpu: true });
    expect([managed, asked()]).toEqual([
      expect.stringMatching(/cuda-\w+$/),
      expect.not.stringContaining("index"),
    ]);
    await pretend("535.104.05", "6.1");
    expect((await locatePython({ gpu: "elsewhere" })).torchBuild).toEqual([]);
    vi.stubEnv("YARDSTICK_CUDA", "12.6");
    expect((await locatePython({ gpu: "elsewhere" })).managed).toMatch(/cu126-\w+$/);
    vi.stubEnv("YARDSTICK_CUDA", undefined);
  });

  it("is nothing, if no build suits", async () => {
    await expect(pretend("470.82.01", "7.0")).rejects.toThrow("Update the NVIDIA driver to 525");
  });

  it("is no torch for a study of commands, and only once for its rounds", async () => {
    const asked = await pretend("470.82.01", "7.0", { torch: false });
    const setUp = pythonForRounds(true);
    const round = {
      study: { settings: {} },
      workload: { isExternal: true, requirements: "command" },
      missing: [],
      signal: new AbortController().signal,
      note() {},
    } as unknown as Job;
    expect(await setUp(round)).toBe(await setUp(round));
    expect(asked().match(/--requirement .*?\.txt/g)).toEqual([expect.stringMatching(/command\.txt$/)]);
  });
});

it("an edit to an imported package is seen before any environment is made", async () => {
  const [folder, cache] = [scratchFolder(), scratchFolder()];
  vi.stubEnv("PYTHONPATH", folder);
  vi.stubEnv("YARDSTICK_CACHE", cache);
  const hashOf = async (code: string) =>
    write(join(folder, "mine.py"), code) && (await fingerprint(["mine.Optimizer"]));
  const [before, after] = [await hashOf("RATE = 1\n"), await hashOf("RATE = 2\n")];
  expect(before).toEqual({ "mine.Optimizer": expect.any(String) });
  expect(after).not.toEqual(before);
  expect(existsSync(join(cache, "python"))).toBe(false);
});

it("the CPU build of torch is chosen only without a GPU, where pip has not been told a source", () => {
  const linux = { gpu: false, platform: "linux" };
  expect(indexArguments("global.timeout='60'", linux)).toEqual([
    "--extra-index-url",
    expect.stringMatching(/cpu$/),
  ]);
  expect(indexArguments("", { ...linux, gpu: true })).toEqual([]);
  for (const config of ["global.index-url='x'", ":env:.find-links='x'", "install.extra-index-url='x'"]) {
    expect(indexArguments(config, linux)).toEqual([]);
  }
});
