// Gradio supplies `element`, `props` and `upload`. Its own gr.Image would decode the file first.
const input = element.querySelector("input");
const page = document.documentElement;
let latest = 0;
let current = {}; // the file or the case, kept so that a crop can start again from all its pixels

async function uploaded(file) {
  const sent = file.size <= props.max_bytes ? await upload(file).catch(() => null) : null;
  return { name: file.name, size: file.size, location: sent?.path };
}

async function send(crop) {
  const turn = ++latest;
  page.classList.add("analysing");
  const sent = current.file ? await uploaded(current.file) : { case: current.key };
  if (turn === latest) props.value = JSON.stringify({ ...sent, crop, turn });
}

function choose(source) {
  current = { ...source, firstTurn: latest + 1 };
  send();
}

function receive(files) {
  if (files.length > 1) tabulate([...files]);
  else if (files.length) {
    choose({ file: files[0] });
    const shows = [...document.querySelectorAll("#first-screen, #compare-chooser")].some((part) => part.offsetParent);
    if (!shows) document.dispatchEvent(new Event("show-analyse"));
  }
  input.value = "";
}

input.addEventListener("change", () => receive(input.files));
document.addEventListener("paste", ({ target, clipboardData }) => {
  // A cell that is copied from a spreadsheet comes with a picture of itself.
  const isTyping = target.matches(":read-write") && clipboardData.types.includes("text/plain");
  if (!isTyping) receive(clipboardData.files);
});
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  page.classList.add("dragging");
});
document.addEventListener("dragleave", () => page.classList.remove("dragging"));
document.addEventListener("drop", (event) => {
  page.classList.remove("dragging");
  if (event.target.matches("[data-upload]")) return;
  event.preventDefault();
  receive(event.dataTransfer.files);
});

document.addEventListener("click", ({ target }) => {
  const key = target.closest("[data-case]")?.dataset.case;
  if (key) choose({ key });
  if (target.closest(".chooser")) input.click();
  if (target.closest("[data-request=force]") && !page.classList.contains("analysing")) {
    page.classList.add("analysing");
    props.value = JSON.stringify({ ...JSON.parse(props.value), force: true });
  }
});
