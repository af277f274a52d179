// A crop is four shares of the photograph as it shows, which may itself be a part of the image.
function cropTo(box, { turn, part }) {
  if (turn < current.firstTurn) return; // That photograph is the previous image's.
  const [left, top, right, bottom] = part.split(" ").map(Number);
  const crop = box.map((share, at) => (at % 2 ? top + share * (bottom - top) : left + share * (right - left)));
  send(crop.map((share) => Math.min(1, share)));
}

// The button alone holds the mode, so that a new photograph ends it.
const DRAGGABLE = "#photo:has([aria-pressed=true]) .crop-area";
function dragToCrop(on) {
  document.querySelector("[data-crop=by-hand]")?.setAttribute("aria-pressed", on);
}

document.addEventListener("keydown", ({ key }) => key === "Escape" && dragToCrop(false));

document.addEventListener("click", async ({ target }) => {
  const kind = target.dataset.crop;
  if (!kind) return;
  lab.retract(target);
  dragToCrop(kind === "by-hand" && !document.querySelector(DRAGGABLE));
  if (kind === "undo") send();
  if (kind !== "to-the-lesion") return;
  const photo = { ...document.querySelector(".crop-area").dataset };
  try {
    cropTo(await (await lab.request("analysis/lesion-box?{asked}")).json(), photo);
  } catch (error) {
    if (photo.turn >= current.firstTurn) lab.complain(target, error);
  }
});

document.addEventListener("pointerdown", (start) => {
  const area = start.target.closest(DRAGGABLE);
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
    if (!area.matches(DRAGGABLE) || box[2] - box[0] < 0.05 || box[3] - box[1] < 0.05) return;
    dragToCrop(false);
    cropTo(box, area.dataset);
  };
});
