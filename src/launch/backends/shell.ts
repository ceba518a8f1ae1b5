/** Pieces of bash that both backends' job scripts use. */

import { quote } from "shlex";

/** The study's own lines, which are code by design. Their output must not pass for events. */
export function runSetup(lines: string[]): string {
  return ["set -e", "{", ":", ...lines, "} >&2", "set +eu"].join("\n");
}

/**
 * Puts `folders` (shell words, joined by colons) first on Python's import path. The supervisor gives a
 * user's command the path that the set-up lines left.
 */
export function extendPythonPath(python: string, folders: string): string {
  const usersOwn = 'import json, os; print(json.dumps({"PYTHONPATH": os.environ.get("PYTHONPATH")}))';
  return `YARDSTICK_RESTORE=$(${python} -P -c ${quote(usersOwn)}) || { echo "Yardstick needs Python 3.11 or newer here." >&2; exit 1; }
export YARDSTICK_RESTORE PYTHONPATH=${folders}"\${PYTHONPATH:+:$PYTHONPATH}"`;
}
