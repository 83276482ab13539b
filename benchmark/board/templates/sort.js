// Ranked entries and the others have a body each, so no order mixes them. A missing value goes last.
const table = document.getElementById("board");
for (const button of table.querySelectorAll("thead button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement, before = heading.getAttribute("aria-sort");
    const order = !before ? button.value : before === "ascending" ? "descending" : "ascending";
    const value = (row) => parseFloat(row.cells[heading.cellIndex].dataset.value);
    const sign = order === "ascending" ? 1 : -1;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", order);
    for (const body of table.tBodies) {
      const rows = [...body.rows];
      body.append(...rows.sort((a, b) => isNaN(value(a)) - isNaN(value(b)) || sign * (value(a) - value(b))));
    }
  });
}
