import { execa } from "execa";
import { afterEach, expect, it, vi } from "vitest";
import { redact, refuseSecretsIn, refuseSecretsInSource, SHAPES_FOR_PYTHON } from "./secrets";

const TOKENS = [
  `hf_${"aB".repeat(17)}`,
  `ghp_${"a1B".repeat(12)}`,
  `AKIA${"Q7".repeat(8)}`,
  `sk-ant-api03-${"a1B".repeat(31)}AA`,
  ["https://hooks.slack.com/services", "T0A1", "B0A1", "a1B".repeat(8)].join("/"),
];

afterEach(() => void vi.unstubAllEnvs());

it("other programs' output loses its credentials", () => {
  vi.stubEnv("HF_TOKEN", "hf_notARealToken");
  expect(redact(`hf_notARealToken at https://me:pw@example.org/simple ${TOKENS[1]}`)).toBe(
    "*** at https://***@example.org/simple ***",
  );
});

it("gives Python the scanner's shapes of tokens", async () => {
  const code = "import re, sys; print(re.sub('|'.join(sys.argv[2:]), '*', sys.argv[1]))";
  const { stdout } = await execa("python3", ["-c", code, `${TOKENS.join(" ")} 2.5`, ...SHAPES_FOR_PYTHON]);
  expect(stdout).toBe("* * * * * 2.5");
});

it.each([
  ...TOKENS,
  "wandb_api_key: 0123456789abcdef0123",
  'connect(password="open;sesame")',
  "password: hunter2",
  "url = postgres://me:hunter2@db/x",
  "login(s3cr3t-pw)",
])("refuses a source with %s, by its line and without repeating it", (line) => {
  vi.stubEnv("DB_PWD", "s3cr3t-pw");
  expect(() => refuseSecretsInSource(Buffer.from(`lr: 1\n${line}\n`), "a.yaml")).toThrow(
    /^a\.yaml, line 2, holds (the value of DB_PWD|what looks like a token or a password), and/,
  );
});

it("lets code through that only speaks of secrets", () => {
  vi.stubEnv("POSTGRES_PASSWORD", "postgres");
  const code = [
    'api_key = os.environ["WANDB_API_KEY"]; connect("postgres", password=args.password)',
    'parser.add_argument("--password", help="as in --password PASSWORD"); password: str',
    'eos_token = "<|endoftext|>"; token = next_token_of_sequence2; url = f"https://{user}:{pw}@host"',
    `login("hf_${"x".repeat(34)}")`,
  ];
  expect(() => refuseSecretsInSource(Buffer.from(code.join("\n")), "a.py")).not.toThrow();
});

it("refuses a command that gives a password after its flag", () => {
  expect(() => refuseSecretsIn(["train", "--db-password", "hunter2"], "--command")).toThrow(
    "--command holds",
  );
});
