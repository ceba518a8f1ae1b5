/** Saves a figure as it now looks, zoom and hidden arms included, at a paper's size and with its title. */
function saveYardstickPlot(plot, title, { filename }, format) {
  const { data, layout } = structuredClone({ data: plot.data, layout: plot.layout });
  const heading = 16 + 20 * title.split("<br>").length;
  const height = (layout.height ?? 400) + heading;
  Object.assign(layout, {
    title: { text: title, font: { size: 15 }, x: 0.5, yref: "container", y: 1 - 26 / height },
    font: { ...layout.font, family: "Helvetica, Arial, sans-serif", size: 13 },
    margin: { ...layout.margin, t: heading + 10 },
    legend: { ...layout.legend, xanchor: "center", x: 0.5, yref: "container", y: 0.01, yanchor: "bottom" },
  });
  const scale = format === "png" ? 3 : 1;
  return Plotly.downloadImage({ data, layout }, { format, filename, width: 800, height, scale });
}

/** Draws the figure whose JSON lies in `holder`, and redraws it when the holder's width changes. */
globalThis.drawYardstickPlot = async (holder) => {
  const { data, layout, config, title } = JSON.parse(holder.querySelector("script").textContent);
  // On a touch screen a drag must scroll the page, and the tool bar would cover the plot for good.
  const touch = matchMedia("(hover: none)").matches;
  const plot = holder.appendChild(document.createElement("div"));
  if (touch) [layout.dragmode, config.displayModeBar] = [false, false];
  await Plotly.newPlot(plot, data, { ...layout, width: holder.clientWidth || 700 }, config);
  new ResizeObserver(() => {
    const width = holder.clientWidth;
    if (width > 0 && width !== plot.layout.width) Plotly.relayout(plot, { width });
  }).observe(holder);
  const buttons = holder.appendChild(Object.assign(document.createElement("div"), { className: "ys-save" }));
  for (const format of ["SVG", "PNG"]) {
    const onclick = () => saveYardstickPlot(plot, title, config.toImageButtonOptions, format.toLowerCase());
    const button = { textContent: format, title: `Download as ${format}`, onclick };
    buttons.append(" ", Object.assign(document.createElement("button"), button));
  }
  holder.dataset.drawn = "";
};
