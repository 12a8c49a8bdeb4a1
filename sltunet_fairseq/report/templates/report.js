const [task, search, count] = ["task", "search", "count"].map((id) => document.getElementById(id));
const tables = [...document.querySelectorAll(".sentences")];
const collator = new Intl.Collator(undefined, { numeric: true });

function show() {
  const wanted = search.value.toLowerCase().split(/\s+/);
  for (const table of tables) {
    table.hidden = table.dataset.task !== task.value;
    if (table.hidden) continue;
    const rows = [...table.tBodies[0].rows];
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !wanted.every((word) => text.includes(word));
    }
    count.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  }
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  const keyed = [...body.rows].map((row) => [row.cells[heading.cellIndex].textContent.trim(), row]);
  keyed.sort(([a], [b]) => direction * collator.compare(a, b));
  body.replaceChildren(...keyed.map(([, row]) => row));
}

task.onchange = search.oninput = show;
for (const button of document.querySelectorAll(".sentences th button")) button.onclick = () => sortBy(button.parentNode);
show();
