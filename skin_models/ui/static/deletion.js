watch("value", () => {
  document.documentElement.classList.remove("testing");
  element.querySelector(".view, .problem")?.scrollIntoView({ behavior: "smooth", block: "nearest" });
});
