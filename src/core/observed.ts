import { z } from "zod";

const Flag = z.boolean().optional();

/** Something that a run of a user's command depended on, as `supervise/command/inputs.py` found it. */
export const Observed = z.object({
  /** A `listing` is of the names that match `FOLDER/*SUFFIX`; a `folder` is of their sizes and times too. */
  kind: z.enum(["file", "listing", "folder", "package"]),
  /** A path from the command's folder, from `~` or from the root; or a package's name. */
  name: z.string(),
  /** A package's version. Null for a file that the run looked for in vain. */
  hash: z.string().nullable(),
  /** The folder that a package is installed in, unless the run was an export's. */
  site: z.string().optional(),
  /** A run seems to have written it. It counts only if another run found it in place and left it alone. */
  made: Flag,
  /** The run asked whether this small file was there, so it may do without. */
  optional: Flag,
  /** It was not seen to be read, but code that cannot be observed may have read it. */
  guessed: Flag,
  /** It lay in a copy of the project, such as a revision's. */
  copied: Flag,
});
export type Observed = z.infer<typeof Observed>;
