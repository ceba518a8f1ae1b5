import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { packagePath } from "../core/paths";

/** Markup. Every other value that goes into a template is text, and is escaped. */
export class Html {
  constructor(readonly markup: string) {}
}

/** `null`, `undefined` and `false` leave nothing, so that a part can be conditional. */
export type Content = Html | string | number | null | undefined | false | readonly Content[];

function render(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (Array.isArray(content)) return content.map(render).join("");
  if (content === null || content === undefined || content === false) return "";
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function html(strings: TemplateStringsArray, ...values: Content[]): Html {
  return new Html(strings.map((part, i) => part + render(values[i])).join(""));
}

/** JSON for the inside of a script element, where `</script>` or `<!--` in a string would end it. */
export function scriptJson(value: unknown): Html {
  return new Html(JSON.stringify(value).replaceAll("<", "\\u003c"));
}

/** A style sheet or script from `assets/`, or from a package if its name has a folder. */
export function asset(name: string): Html {
  const file = name.includes("/") ? require.resolve(name) : packagePath("src/html/assets", name);
  return new Html(readFileSync(file, "utf8"));
}

export function plotlySource(): string {
  return gunzipSync(readFileSync(packagePath("dist/vendor/plotly.min.js.gz"))).toString();
}
