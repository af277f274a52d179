// The presenter's keys and full screen, and painting on the “What if” image.
document.addEventListener("click", ({ target }) => {
  if (!target.closest("[data-full-screen]")) return;
  if (document.fullscreenElement) document.exitFullscreen();
  else target.closest(".presenter").requestFullscreen?.();
});

document.addEventListener("keydown", (event) => {
  const button = document.querySelector(`.presenter [data-key~="${CSS.escape(event.key)}"]`);
  // The arrows move between tabs, but a clicker's PageUp and PageDown mean nothing there.
  const keepsTheKey = event.key.startsWith("Arrow") ? "input, select, [role=tab]" : "input, select";
  if (!button?.offsetParent || event.target.closest(keepsTheKey)) return;
  event.preventDefault();
  button.click();
});

for (const kind of ["pointerdown", "pointermove"]) {
  document.addEventListener(kind, (event) => {
    const canvas = event.target.closest?.(".canvas");
    if (!canvas || event.buttons !== 1) return;
    const box = canvas.getBoundingClientRect(), field = canvas.closest("form").elements.dabs;
    const place = [(event.clientX - box.x) / box.width, (event.clientY - box.y) / box.height].map((share) => Number(share.toFixed(3)));
    const dabs = JSON.parse(field.value), near = ([x, y]) => Math.hypot(x - place[0], y - place[1]) < 0.025;
    if (place.some((share) => share < 0 || share > 1) || dabs.some(near)) return;
    field.value = JSON.stringify([...dabs, place]);
    canvas.appendChild(document.createElement("i")).style.cssText = `left: ${100 * place[0]}%; top: ${100 * place[1]}%`;
    lab.sendChange(field);
  });
}
