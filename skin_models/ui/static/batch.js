// Several files at once become a table. The server writes each row, and its line of the CSV.
let tabulated = []; // kept, so that another model or case mix can answer for them

function closeTable(host) {
  tabulated = [];
  delete host.dataset.load;
  lab.renew(host);
}

function tabulate(files) {
  const host = document.querySelector("#batch");
  closeTable(host);
  tabulated = files;
  host.dataset.load = "analysis/batch?{asked}";
  lab.renew(host);
  document.dispatchEvent(new Event("show-analyse"));
}

// Each file has a body of the table to itself, which holds its place and keeps its notices with it.
async function fillTable(table) {
  const status = table.closest(".batch").querySelector("[role=status]"), total = tabulated.length;
  const waiting = tabulated.map((file) => {
    const body = table.createTBody();
    body.insertRow().append(Object.assign(document.createElement("th"), { textContent: file.name }));
    return [file, body];
  }).values();
  async function work() {
    for (const [file, body] of waiting) {
      if (!table.isConnected) return;
      body.outerHTML = await (await lab.request(table.dataset.rows, await uploaded(file))).text();
      status.textContent = `${table.querySelectorAll("tbody[data-csv]").length} of ${total}`;
    }
  }
  try {
    await Promise.all([work(), work(), work()]);
    table.closest(".batch").querySelector("[data-batch=save]").disabled = false;
  } catch (error) { lab.complain(status, error); }
}

document.addEventListener("filled", ({ target }) => {
  const table = target.querySelector("table[data-rows]");
  if (table) fillTable(table);
});

function sortBy(heading) {
  const table = heading.closest("table"), rising = heading.ariaSort !== "ascending";
  const blank = document.createElement("td"), cell = (body) => body.rows[0].cells[heading.cellIndex] ?? blank;
  const order = (a, b) => (a.dataset.number ?? -1) - (b.dataset.number ?? -1) || a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
  table.querySelectorAll("[aria-sort]").forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
  table.append(...[...table.tBodies].sort((a, b) => order(cell(a), cell(b)) * (rising ? 1 : -1)));
}

document.addEventListener("click", ({ target }) => {
  const host = target.closest("#batch"), heading = target.closest(".sortable thead th");
  if (heading) sortBy(heading);
  if (target.dataset.batch === "close") closeTable(host);
  if (target.dataset.batch !== "save") return;
  const lines = [...host.querySelectorAll("[data-csv]")].map((part) => part.dataset.csv);
  lab.save(new Blob(["\ufeff", ...lines], { type: "text/csv" }), "answers.csv");
});
