/** The answers as a table for a paper. */

import type { Results } from "../core/results";
import { downloadLink } from "../html/table";
import type { Html } from "../html/template";
import type { Side } from "../stats/sides";
import type { Comparison } from "../stats/types";
import { valueName } from "../stats/words/metric";
import { distinct } from "../stats/words/numbers";
import { describeMean, divergedLabels, gapFigures, marksOf } from "../verdict/brief";
import { compareStudy } from "../verdict/study";

const COMMANDS: Record<string, string> = {
  "\\": "textbackslash",
  "~": "textasciitilde",
  "^": "textasciicircum",
  "<": "textless",
  ">": "textgreater",
  "|": "textbar",
};

/** Signs that are usual in the names of methods, and that pdfLaTeX has only in formulas. */
const MATH_SIGNS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ≤≥≈≠∞∇";
const MATH_NAMES =
  `alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon
  varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega leq geq approx neq infty nabla`.split(
    /\s+/,
  );

/** Braces keep `--` and `,,` from becoming one sign, and a leading `[` or `*` from joining the row before. */
function text(given: string): string {
  return given
    .normalize()
    .replace(/[\p{Cc}\u2028\u2029]+/gu, " ")
    .replace(/[\\~^<>|&%$#_{}[*`'"]|([-,])(?=\1)/g, (sign) =>
      COMMANDS[sign] ? `\\${COMMANDS[sign]}{}` : /[&%$#_{}]/.test(sign) ? `\\${sign}` : `{${sign}}`,
    )
    .replace(new RegExp(`[${MATH_SIGNS}]`, "g"), (sign) => `$\\${MATH_NAMES[MATH_SIGNS.indexOf(sign)]}$`)
    .replace(/[₀-₉]+/g, (digits) => `\\textsubscript{${digits.normalize("NFKC")}}`)
    .replaceAll("−", "\\textminus{}");
}

const math = (figures: string): string => `$${figures.replace("±", "\\pm").replace(" to ", ",\\ ")}$`;
const row = (cells: string[]): string => `${cells.join(" & ")} \\\\`;

function describeSide(comparison: Comparison, side: Side): string[] {
  const { runs, nUsed } = comparison;
  const lost = divergedLabels(runs[side]).length;
  if (lost > 0) return [`${lost} diverged`, `${runs[side].length}`];
  const mean = nUsed[side] > 0 ? math(describeMean(comparison, side)) : "--";
  return [mean, `${nUsed[side] || runs[side].length}`];
}

/** A reference's row comes again wherever a candidate is judged against other runs of it. */
function rowsOf(comparisons: Comparison[]): string[] {
  let shown = "";
  return comparisons.flatMap((comparison) => {
    const { reference, candidate, answer, verdict, nUsed } = comparison;
    const figures = verdict === "diverged" ? null : gapFigures(comparison);
    const gap = [figures?.gap, figures?.interval && `(${figures.interval})`].map((one) =>
      one ? math(one) : "--",
    );
    const base = row([text(reference), ...describeSide(comparison, "reference"), "", "", "reference"]);
    const isNew = base !== shown && (nUsed.reference > 0 || shown === "");
    if (isNew) shown = base;
    const said = text([answer, ...marksOf(comparison)].join(", "));
    const own = row([text(candidate), ...describeSide(comparison, "candidate"), ...gap, said]);
    return isNew ? [base, own] : [own];
  });
}

/**
 * A booktabs `tabular` of the arms, by scale and metric: mean ± SD, seeds, the gap with its 90% interval, and the answer.
 * @example writeFileSync("table.tex", latexTable(results))
 */
export function latexTable(study: Results | Comparison[]): string {
  const comparisons = Array.isArray(study) ? study : compareStudy(study);
  const headingOf = (comparison: Comparison): string => {
    const { scale, unit, better, assumed, margin } = comparison;
    const facts = [unit, !assumed && `${better} is better`, `margin ${margin}`].filter(Boolean).join("; ");
    return text(`${scale === null ? "" : `${scale}: `}${valueName(comparison)} (${facts})`);
  };
  const groups = distinct(comparisons.map(headingOf)).flatMap((heading) => [
    "\\midrule",
    row([`\\multicolumn{6}{@{}l}{\\emph{${heading}}}`]),
    ...rowsOf(comparisons.filter((comparison) => headingOf(comparison) === heading)),
  ]);
  return [
    "% Needs \\usepackage{booktabs}; for names beyond Western European and Greek letters, also a font that has them.",
    "\\begin{tabular}{@{}lrrrrl@{}}",
    "\\toprule",
    row(["Arm", "Mean $\\pm$ SD", "Seeds", "Gap", "90\\% interval", "No worse?"]),
    ...groups,
    "\\bottomrule",
    "\\end{tabular}\n",
  ].join("\n");
}

export function latexLink(comparisons: Comparison[]): Html {
  const table = latexTable(comparisons);
  return downloadLink("answers.tex", "application/x-tex", table, "Table for a paper (LaTeX)");
}
