// One figure at a time, so that the page can be read and scrolled while the rest are drawn.
(async () => {
  for (const holder of document.querySelectorAll(".ys-plot")) {
    await new Promise((resolve) => setTimeout(resolve));
    await drawYardstickPlot(holder).catch((error) => {
      holder.textContent = `This figure could not be drawn: ${error.message}`;
      console.error(error);
    });
  }
})();

// A link to a folded part unfolds it.
const unfold = (hash) => document.getElementById(hash.slice(1))?.closest("details")?.setAttribute("open", "");
addEventListener("click", ({ target }) => unfold(target.closest("a")?.hash ?? ""));
unfold(location.hash);

// On paper nothing can be unfolded, so all but the code is opened for printing.
addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll("details:not([open], .code)")];
  const toggle = () => folded.map((details) => details.toggleAttribute("open"));
  toggle();
  addEventListener("afterprint", toggle, { once: true });
});
