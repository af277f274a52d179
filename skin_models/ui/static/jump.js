// Choosing a case, a run or files on another tab opens Analyse.
function openAnalyse(run) {
  if (run || !document.querySelector("#first-screen").offsetParent) props.value = JSON.stringify({ run, at: Date.now() });
  scrollTo({ top: 0 });
}

document.addEventListener("show-analyse", () => openAnalyse());
document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-use], [data-case]");
  if (button) openAnalyse(button.dataset.use);
});
