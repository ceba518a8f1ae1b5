import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { html } from "../html/template";
import { scratchFolder } from "../testing/scratch";
import { mathStyle, renderProse } from "./prose";

const folder = scratchFolder();
writeFileSync(join(folder, "my plot é.png"), "pixels");
const attachments = { "pasted image.png": { "image/png": ["QU", "JD"] } };
const render = (source: string) => renderProse(source, { folder, attachments });

test.each([
  "The gap is $\\bar{L}_{a} - \\bar{L}_{b}$.",
  "$$\n\\bar{L}_{a} - \\bar{L}_{b}\n$$",
  "\\begin{align}\n\\bar{L}_{a} - \\bar{L}_{b}\n\\end{align}",
])("a formula is typeset whole, with its fonts in the page: %j", (source) => {
  const page = render(source);
  expect(page.markup).toMatch(/<math.*\\bar\{L\}_\{a\} - \\bar\{L\}_\{b\}/s);
  expect(new Set(html`${mathStyle(page)}`.markup.match(/url\(.{9}/g))).toEqual(new Set(["url(data:font"]));
});

test("prices and HTML stay text, and bring no fonts", () => {
  const page = render("From $5 to $10, <b>bold</b>.");
  expect(page.markup).toBe("<p>From $5 to $10, &lt;b&gt;bold&lt;/b&gt;.</p>\n");
  expect(mathStyle(page)).toBe(false);
});

test.each([
  ["![mine](attachment:pasted%20image.png)", '<img src="data:image/png;base64,QUJD" alt="mine">'],
  ["![](<my plot é.png>)", '<img src="data:image/png;base64,cGl4ZWxz" alt="">'],
  [
    '<img src="my plot é.png" width=300 onload="go()">',
    '<img src="data:image/png;base64,cGl4ZWxz" alt="" width="300">',
  ],
  ["![](gone.png)", "The image gone.png is left out: there is no such file"],
  ["![](https://example.com/a.png)", "the report fetches nothing"],
])("an image is put in the page, or its absence explained: %s", (source, expected) => {
  expect(render(source).markup).toContain(expected);
});

test("labels are silent, and a definition lasts into later cells", () => {
  const macros = {};
  const cells = [
    "$\\newcommand{\\R}{Q} \\newcommand{\\gap}[1]{\\bar #1} \\DeclareMathOperator{\\sd}{sd}$",
    "\\begin{equation}\n\\gap{d} \\in \\R \\sd \\label{eq:gap}\n\\end{equation}\n\nSee $\\eqref{eq:gap}$.",
  ];
  const page = cells.map((source) => renderProse(source, { folder, macros }).markup).join("");
  expect(page).toContain("<mi>Q</mi>");
  expect(page).not.toMatch(/katex-error|#cc0000/);
});

test("an HTML comment is left out, but for one in code", () => {
  expect(render("A<!-- b -->.\n\n<!-- c\n\n# d -->\n\n`<!-- e -->`").markup).toBe(
    "<p>A.</p>\n<p><code>&lt;!-- e --&gt;</code></p>\n",
  );
});
