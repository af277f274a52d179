// Choosing a case or a run on another tab opens Analyse.
document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-use], [data-case]");
  if (!button) return;
  if (!button.closest("#examples")) props.value = JSON.stringify({ run: button.dataset.use, at: Date.now() });
  scrollTo({ top: 0 });
});
