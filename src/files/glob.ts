import picomatch from "picomatch";

/** picomatch's wildcards stop at a slash and at a line end, and skip the names `.` and `..`. */
const hide = (text: string) =>
  `_${text.replace(/[/\\\n\r]/g, (sign) => String.fromCharCode(0xe000 + sign.charCodeAt(0)))}`;

/** A test for names, in which `*` stands for any text and `?` for one character. No other sign is special. */
export function globMatcher(pattern: string): (name: string) => boolean {
  const literal = hide(pattern)
    .replace(/\*+/g, "*")
    .replace(/[!"$()+.@[\]^{|}]/g, "\\$&");
  const matches = picomatch(literal, { fastpaths: false });
  return (name) => matches(hide(name));
}
