// Every class's heatmap is already in the page, so choosing one needs no request.
const page = document.documentElement;

function show(chosen) {
  element.querySelectorAll("[name=diagnosis]").forEach((radio, at) => (radio.checked = at === chosen));
  element.querySelectorAll("figure").forEach((figure, at) => (figure.hidden = at !== chosen));
  lab.asked.label = element.querySelectorAll("[data-class]")[chosen]?.dataset.class ?? "";
}

element.addEventListener("input", ({ target }) => {
  if (target.name === "diagnosis") show(Number(target.value));
  if (target.name === "opacity") page.style.setProperty("--heat-opacity", target.value);
});

// Gradio patches a new answer into the old one's elements, which keep their state.
watch("value", () => {
  page.classList.remove("analysing");
  show(0);
  const slider = element.querySelector("[name=opacity]");
  if (!slider) return;
  slider.value = page.style.getPropertyValue("--heat-opacity") || slider.defaultValue;
  page.style.setProperty("--heat-opacity", slider.value);
});
