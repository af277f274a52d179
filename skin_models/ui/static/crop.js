// A crop is four shares of the picture as it shows, which may itself be a crop.
function cropTo(box) {
  const [left, top, right, bottom] = current.crop ?? [0, 0, 1, 1];
  const crop = box.map((share, at) => (at % 2 ? top + share * (bottom - top) : left + share * (right - left)));
  send({ ...current, crop: crop.map((share) => Math.min(1, share)) });
}

function dragToCrop(on) {
  page.classList.toggle("cropping", on);
  document.querySelector("[data-crop=by-hand]")?.setAttribute("aria-pressed", on);
}

document.addEventListener("click", async ({ target }) => {
  const kind = target.dataset.crop;
  if (kind) dragToCrop(kind === "by-hand" && !page.classList.contains("cropping"));
  if (kind === "undo") send({ ...current, crop: undefined });
  if (kind !== "to-the-lesion") return;
  try {
    cropTo(await (await lab.request("analysis/lesion-box?{asked}")).json());
  } catch (error) { lab.complain(target, error); }
});

document.addEventListener("pointerdown", (start) => {
  const area = start.target.closest(".cropping .crop-area");
  if (!area) return;
  const frame = area.getBoundingClientRect(), marquee = area.querySelector("i");
  const within = (share) => Math.min(1, Math.max(0, share));
  const shares = ({ clientX, clientY }) => [within((clientX - frame.x) / frame.width), within((clientY - frame.y) / frame.height)];
  const boxTo = (event) => [Math.min, Math.max].flatMap((end) => shares(event).map((share, at) => end(share, shares(start)[at])));
  area.setPointerCapture(start.pointerId);
  area.onpointermove = (event) => {
    const [left, top, right, bottom] = boxTo(event);
    marquee.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  };
  area.onpointerup = (event) => {
    const box = boxTo(event);
    area.onpointermove = area.onpointerup = null;
    marquee.removeAttribute("style");
    if (box[2] - box[0] < 0.05 || box[3] - box[1] < 0.05) return;
    dragToCrop(false);
    cropTo(box);
  };
});
