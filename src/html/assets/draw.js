/** Saves a figure as it now looks, zoom and hidden arms included, at a paper's size and with its title. */
function saveYardstickPlot(holder, plot, { title, name }, format) {
  const namesakes = [...document.querySelectorAll(".ys-plot")].filter((other) => other.dataset.name === name);
  const place = namesakes.indexOf(holder);
  const { data, layout } = structuredClone({ data: plot.data, layout: plot.layout });
  const heading = 16 + 20 * title.split("<br>").length;
  const height = (layout.height ?? 400) + heading;
  Object.assign(layout, {
    title: { text: title, font: { size: 15 }, x: 0.5, yref: "container", y: 1 - 26 / height },
    font: { ...layout.font, family: "Helvetica, Arial, sans-serif", size: 13 },
    margin: { ...layout.margin, t: heading + 10 },
    legend: { ...layout.legend, xanchor: "center", x: 0.5, yref: "container", y: 0.01, yanchor: "bottom" },
  });
  const filename = place > 0 ? `${name}-${place + 1}` : name;
  const scale = format === "png" ? 3 : 1;
  return Plotly.downloadImage({ data, layout }, { format, filename, width: 800, height, scale });
}

/** Draws the figure whose JSON lies in `holder`, and redraws it when the holder's width changes. */
globalThis.drawYardstickPlot = async (holder) => {
  const { data, layout, config, title } = JSON.parse(holder.querySelector("script").textContent);
  // On a touch screen a drag must scroll the page, and the tool bar would cover the plot for good.
  const touch = matchMedia("(hover: none)").matches;
  const plot = holder.appendChild(document.createElement("div"));
  let width = holder.clientWidth || 700;
  await Plotly.newPlot(
    plot,
    data,
    { ...layout, width, ...(touch && { dragmode: false }) },
    { ...config, ...(touch && { displayModeBar: false }) },
  );
  new ResizeObserver(() => {
    if (holder.clientWidth === 0 || holder.clientWidth === width) return;
    width = holder.clientWidth;
    Plotly.relayout(plot, { width });
  }).observe(holder);
  const buttons = Object.assign(holder.appendChild(document.createElement("p")), { className: "ys-save" });
  for (const format of ["svg", "png"]) {
    const onclick = () => saveYardstickPlot(holder, plot, { title, name: holder.dataset.name }, format);
    buttons.append(
      Object.assign(document.createElement("button"), {
        textContent: format.toUpperCase(),
        title: `Download as ${format.toUpperCase()}`,
        onclick,
      }),
    );
  }
  holder.dataset.drawn = "";
};
