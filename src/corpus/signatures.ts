export const SIGNATURE_BYTES = 512;

/** Kinds of file that are neither text nor a token shard, and how to get at their content. */
const SIGNATURES = [
  { bytes: "\x1f\x8b", name: "gzip", cure: "Unpack it with `gunzip`." },
  { bytes: "\xfd7zXZ\0", name: "xz", cure: "Unpack it with `unxz`." },
  { bytes: "\x28\xb5\x2f\xfd", name: "Zstandard", cure: "Unpack it with `unzstd`." },
  { at: 4, bytes: "1AY&SY", name: "bzip2", cure: "Unpack it with `bunzip2`." },
  { bytes: "PK\x03\x04", name: "zip", cure: "Unpack it with `unzip`." },
  { at: 257, bytes: "ustar\0", name: "tar", cure: "Unpack it with `tar -xf`." },
  { at: 257, bytes: "ustar  \0", name: "tar", cure: "Unpack it with `tar -xf`." },
  { bytes: "PAR1\x15", name: "Parquet", cure: "Give it to `yardstick corpus` as a file of its own." },
  { bytes: "%PDF-", name: "PDF", cure: "Extract its text first." },
  { bytes: "version https://git-lfs", name: "Git LFS pointer", cure: "Fetch it with `git lfs pull`." },
];

/** Recognises a packed file by its first bytes. */
export function packingOf(start: Buffer): { name: string; cure: string } | undefined {
  return SIGNATURES.find(({ at = 0, bytes }) => start.toString("latin1", at, at + bytes.length) === bytes);
}
