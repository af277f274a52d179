// Gradio supplies `element`, `props` and `upload`. Its own gr.Image would decode the file first.
const input = element.querySelector("input");
const page = document.documentElement;
let latest = 0;

async function send(file) {
  if (!file) return;
  const turn = ++latest;
  page.classList.add("analysing");
  const sent = file.size <= props.max_bytes ? await upload(file).catch(() => null) : null;
  if (turn !== latest) return;
  props.value = JSON.stringify({ name: file.name, size: file.size, location: sent?.path, turn });
  input.value = "";
}

input.addEventListener("change", () => send(input.files[0]));
document.addEventListener("paste", (event) => send(event.clipboardData.files[0]));
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  page.classList.add("dragging");
});
document.addEventListener("dragleave", () => page.classList.remove("dragging"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  page.classList.remove("dragging");
  send(event.dataTransfer.files[0]);
});

// Buttons anywhere on the page ask for more about the current image.
document.addEventListener("click", ({ target }) => {
  const request = target.closest("[data-request]")?.dataset.request;
  if (!request || page.classList.contains("analysing")) return;
  const current = JSON.parse(props.value);
  const chosen = document.querySelector("[data-class]:has(:checked)")?.dataset.class;
  const asked = request === "force" ? { force: true } : { deletion: chosen };
  page.classList.add(request === "force" ? "analysing" : "testing");
  props.value = JSON.stringify({ ...current, ...asked, clicks: (current.clicks ?? 0) + 1 });
});
document.addEventListener("click", ({ target }) => target.closest(".chooser") && input.click());
