// From choosing a model until its answer comes, the page still shows the last one's.
function markSwitching() {
  const chosen = document.querySelector("#model :checked")?.value ?? lab.asked.model;
  document.documentElement.classList.toggle("switching", Boolean(lab.asked.image) && chosen !== lab.asked.model);
}

document.addEventListener("input", ({ target }) => target.closest("#model") && markSwitching());
watch("value", () => {
  lab.ask(JSON.parse(element.querySelector("template").dataset.asked));
  markSwitching();
});
