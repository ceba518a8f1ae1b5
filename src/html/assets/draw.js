/** Draws the figure whose JSON lies in `holder`, and redraws it when the holder's width changes. */
globalThis.drawYardstickPlot = async (holder) => {
  const { data, layout, config } = JSON.parse(holder.querySelector("script").textContent);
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
  holder.dataset.drawn = "";
};
