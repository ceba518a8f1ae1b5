/** Draws one output's figure, with the plotly that a Jupyter server offers among the kernel's files. */
globalThis.drawInJupyter = async (id, resource) => {
  const holder = document.getElementById(id)?.firstElementChild;
  if (!holder || holder.querySelector("div")) return;
  const { baseUrl = "/" } = JSON.parse(document.getElementById("jupyter-config-data")?.textContent ?? "{}");
  globalThis.yardstickPlotly ??= new Promise((onload, onerror) => {
    const script = document.createElement("script");
    document.head.append(Object.assign(script, { src: baseUrl + resource, onload, onerror }));
  });
  try {
    await globalThis.yardstickPlotly;
  } catch {
    globalThis.yardstickPlotly = undefined;
    holder.textContent = "Could not load plotly. Open this notebook with `yardstick lab`.";
    return;
  }
  await drawYardstickPlot(holder);
};
