import { InputError } from "../core/errors";

const READ_FAULTS: Record<string, string> = {
  ENOENT: "no such file. Check the path.",
  ENOTDIR: "no such file. Check the path.",
  EISDIR: "this is a folder. Name the files in it.",
  EACCES: "permission denied. Make it readable.",
};

/** Each goes on with "another folder". */
const WRITE_FAULTS: Record<string, string> = {
  ENOSPC: "the disk is full. Free some space, or choose",
  EDQUOT: "the disk quota is used up. Free some space, or choose",
  EFBIG: "the file would pass the limit on size. Raise `ulimit -f`, or choose",
  EISDIR: "a folder has that name. Choose",
  EACCES: "permission is denied. Choose",
  EPERM: "permission is denied. Choose",
  EROFS: "the file system is read-only. Choose",
  // Node's recursive mkdir hides EROFS behind this.
  "mkdir ENOENT": "its folder cannot be made, as the file system is read-only or a link is broken. Choose",
  EEXIST: "a file stands where a folder is needed. Choose",
  ENOTDIR: "a file stands where a folder is needed. Choose",
};

/** Turns a failure to open a file that the user named into a refusal. */
export function unreadable(path: string, error: unknown): unknown {
  const { code = "", syscall, message } = Object(error) as NodeJS.ErrnoException;
  const fault = READ_FAULTS[code] ?? (syscall && `cannot be read (${message}). Check the path.`);
  return fault ? new InputError(`${path}: ${fault}`) : error;
}

/** For `catch`: turns a failure to write into a refusal. `setting` is what chooses the place. */
export function refuseUnwritable(path: string, setting: string): (error: unknown) => never {
  return (error) => {
    const { code = "", syscall } = Object(error) as NodeJS.ErrnoException;
    const fault = WRITE_FAULTS[`${syscall} ${code}`] ?? WRITE_FAULTS[code];
    if (!fault) throw error;
    throw new InputError(`Cannot write to ${path}: ${fault} another folder with ${setting}.`);
  };
}
