"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.label = label;
exports.count = count;
exports.whole = whole;
exports.rounded = rounded;
exports.signed = signed;
exports.list = list;
exports.stepRange = stepRange;
exports.sentences = sentences;
const LONGEST_LABEL = 28;
/**
 * A user's name as a plotly label. Plotly reads tags, entities, `%{templates}` and `$TeX$` in its
 * strings, so their marks become numeric entities. A long name loses its middle, to fit a phone.
 */
function label(name) {
    const letters = [...name];
    const half = LONGEST_LABEL / 2;
    const short = letters.length > LONGEST_LABEL ? [...letters.slice(0, half - 1), "…", ...letters.slice(-half)] : letters;
    return short.join("").replace(/[&<>%$]/g, (mark) => `&#${mark.charCodeAt(0)};`);
}
/** "1 run", "1,200 runs". */
function count(n, noun) {
    return `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
}
function whole(value) {
    return Math.round(value).toLocaleString("en-US");
}
/** At most `digits` significant digits, in exponent form when very small or large. */
function rounded(value, digits = 3) {
    const size = Math.abs(value);
    if (size !== 0 && (size < 1e-4 || size >= 1e7))
        return value.toExponential(digits - 1);
    return String(Number(value.toPrecision(digits)));
}
/** "+0.0021", "−0.0035". */
function signed(value, digits = 2) {
    return `${value < 0 ? "−" : "+"}${rounded(Math.abs(value), digits)}`;
}
/** "a, b and c", with no repeats; a long list ends in "and 3 more". */
function list(items, most = 6) {
    const names = [...new Set(items)];
    const shown = names.length > most ? [...names.slice(0, most - 1), `${names.length - most + 1} more`] : names;
    return shown.length < 2 ? shown.join("") : `${shown.slice(0, -1).join(", ")} and ${shown.at(-1)}`;
}
/** "step 23", or "steps 23 to 480". */
function stepRange(steps) {
    const [first, last] = [Math.min(...steps), Math.max(...steps)];
    return first === last ? `step ${whole(first)}` : `steps ${whole(first)} to ${whole(last)}`;
}
/** Joins the parts that are present into one paragraph. */
function sentences(...parts) {
    return parts.filter(Boolean).join(" ");
}
