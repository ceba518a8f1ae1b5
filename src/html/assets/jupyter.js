// Draws the outputs' new figures, with the plotly that a Jupyter server offers among the kernel's files.
const { baseUrl = "/" } = JSON.parse(document.getElementById("jupyter-config-data")?.textContent ?? "{}");
const src = `${baseUrl}kernelspecs/yardstick/plotly.min.js`;
globalThis.yardstickPlotly ??= new Promise((onload, onerror) => {
  document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
});
for (const holder of document.querySelectorAll(".ys-new > .ys-plot")) {
  holder.parentElement.classList.remove("ys-new");
  const giveUp = () => {
    globalThis.yardstickPlotly = undefined;
    holder.textContent = "Could not load plotly. Open this notebook with `yardstick lab`.";
  };
  yardstickPlotly.then(() => drawYardstickPlot(holder), giveUp);
}
