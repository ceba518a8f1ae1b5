"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.hubSettings = hubSettings;
const node_fs_1 = require("node:fs");
const node_os_1 = require("node:os");
const node_path_1 = require("node:path");
const hub_1 = require("@huggingface/hub");
const errors_1 = require("../../errors");
const patterns_1 = require("../patterns");
function hubSettings(env = process.env) {
  const home = local(
    env.HF_HOME ||
      (0, node_path_1.join)(
        env.XDG_CACHE_HOME || (0, node_path_1.join)((0, node_os_1.homedir)(), ".cache"),
        "huggingface",
      ),
  );
  return {
    url: endpoint(env.HF_ENDPOINT || hub_1.HUB_URL),
    token: token(env, home),
    cacheDir: local(env.HF_HUB_CACHE || env.HUGGINGFACE_HUB_CACHE || (0, node_path_1.join)(home, "hub")),
    offline: [env.HF_HUB_OFFLINE, env.HF_DATASETS_OFFLINE, env.TRANSFORMERS_OFFLINE].some(isOn),
    xet: !isOn(env.HF_HUB_DISABLE_XET),
    stallMs: 1000 * (Number(env.HF_HUB_DOWNLOAD_TIMEOUT) > 0 ? Number(env.HF_HUB_DOWNLOAD_TIMEOUT) : 60),
  };
}
function local(path) {
  return (0, patterns_1.resolveLocal)(path, process.cwd());
}
function isOn(value) {
  return /^(1|on|yes|true)$/i.test(value ?? "");
}
function endpoint(value) {
  const url = URL.canParse(value) ? new URL(value) : undefined;
  // The value is left out of the message, as it may hold a password.
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new errors_1.InputError(
      `HF_ENDPOINT must be an address like ${hub_1.HUB_URL}, without a user or password.`,
    );
  }
  return url.href.replace(/\/+$/, "");
}
function token(env, home) {
  const file = local(env.HF_TOKEN_PATH || (0, node_path_1.join)(home, "token"));
  const value = env.HF_TOKEN?.trim() || readIfThere(file).trim();
  // fetch would quote an invalid header value in its error.
  if (/[^\x21-\x7e]/.test(value)) {
    const origin = env.HF_TOKEN?.trim() ? "HF_TOKEN" : file;
    throw new errors_1.InputError(
      `${origin} holds a space or another character that no token has. Copy it again.`,
    );
  }
  return value || undefined;
}
function readIfThere(file) {
  try {
    return (0, node_fs_1.readFileSync)(file, "utf8");
  } catch {
    return "";
  }
}
