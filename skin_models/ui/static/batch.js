// Several files at once become a table. The server writes each row, and its line of the CSV.
async function tabulate(files) {
  const host = document.querySelector("#batch"), address = `analysis/batch?${new URLSearchParams(lab.asked)}`;
  host.replaceChildren();
  await lab.fill(host, `${address}&at=${Date.now()}`);
  const rows = host.querySelector("tbody"), status = host.querySelector("[role=status]"), waiting = files.values();
  async function work() {
    for (const file of waiting) {
      if (!rows?.isConnected) return;
      rows.insertAdjacentHTML("beforeend", await (await lab.request(address, await uploaded(file))).text());
      status.textContent = `${rows.rows.length} of ${files.length}`;
    }
  }
  await Promise.all([work(), work(), work()]).catch((error) => lab.complain(host, error));
}

function sortBy(heading) {
  const table = heading.closest("table"), rising = heading.ariaSort !== "ascending";
  const cell = (row) => row.cells[heading.cellIndex];
  const order = (a, b) => (a.dataset.number ?? -1) - (b.dataset.number ?? -1) || a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
  table.querySelectorAll("[aria-sort]").forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort((a, b) => order(cell(a), cell(b)) * (rising ? 1 : -1)));
}

document.addEventListener("click", ({ target }) => {
  const host = target.closest("#batch"), heading = target.closest(".sortable thead th");
  if (heading) sortBy(heading);
  if (target.dataset.batch === "close") host.replaceChildren();
  if (target.dataset.batch !== "save") return;
  const lines = [...host.querySelectorAll("[data-csv]")].map((part) => part.dataset.csv);
  lab.save(new Blob(["\ufeff", ...lines], { type: "text/csv" }), "answers.csv");
});
