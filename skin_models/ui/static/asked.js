// From choosing a model until its answer comes, the page still shows the last one's.
function markSwitching(chosen) {
  document.documentElement.classList.toggle("switching", Boolean(lab.asked.image) && chosen !== lab.asked.model);
}

document.addEventListener("input", ({ target }) => target.closest("#model") && markSwitching(target.value));
watch("value", () => {
  lab.ask(JSON.parse(element.querySelector("template").dataset.asked));
  markSwitching(document.querySelector("#model .selected input")?.value ?? lab.asked.model);
});
