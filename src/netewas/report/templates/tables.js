// Search, sort and page each table. Without this script, a table shows its first page.
// The widths are in pixels. That of paper is A4's, within its margins.
const NARROWEST_WINDOW = 900;
const PAPER = 660;
for (const listing of document.querySelectorAll(".listing")) {
  const rows = JSON.parse(listing.querySelector("script").textContent);
  rows.forEach((row, place) => (row.faint = listing.dataset.faint[place] === "1"));
  const pageSize = Number(listing.dataset.pageSize);
  const headers = [...listing.querySelectorAll("th")];
  const search = listing.querySelector("input");
  const pager = listing.querySelector(".pager");
  const [previous, next] = pager.querySelectorAll("button");
  const collator = new Intl.Collator("en", { numeric: true });
  let sorted = rows;
  let matching = rows;

  // A table that is too wide is scaled down. In a narrow window it scrolls instead.
  const fit = () => {
    const table = listing.querySelector("table");
    table.style.cssText = "width: min-content";
    const needed = 1.03 * table.offsetWidth;
    const room = Math.max(listing.clientWidth, NARROWEST_WINDOW);
    table.style.cssText =
      `--screen-zoom: ${Math.min(room / needed, 1)}; --paper-zoom: ${Math.min(PAPER / needed, 0.7)}`;
  };

  const show = (first) => {
    const page = matching.slice(first, first + pageSize);
    const body = listing.querySelector("tbody");
    body.replaceChildren();
    for (const row of page) {
      const line = body.insertRow();
      line.classList.toggle("faint", row.faint);
      row.forEach((text, column) => {
        const { className, dataset } = headers[column];
        let holder = Object.assign(line.insertCell(), { className });
        if (dataset.link && text) {
          const link = { href: dataset.link + encodeURIComponent(text), rel: "noreferrer", target: "_blank" };
          holder = holder.appendChild(Object.assign(document.createElement("a"), link));
        }
        holder.textContent = text;
      });
    }
    fit();
    const count = (number) => number.toLocaleString("en");
    pager.querySelector("output").textContent = page.length
      ? `${count(first + 1)}–${count(first + page.length)} of ${count(matching.length)}`
      : "No match";
    previous.disabled = first === 0;
    next.disabled = first + pageSize >= matching.length;
    previous.onclick = () => show(first - pageSize);
    next.onclick = () => show(first + pageSize);
  };

  const filter = () => {
    const wanted = search.value.trim().toLowerCase();
    const found = (text, column) => !headers[column].className && text.toLowerCase().includes(wanted);
    matching = sorted.filter((row) => !wanted || row.some(found));
    show(0);
  };

  headers.forEach((header, column) => {
    header.onclick = () => {
      const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      const compare = header.className ? (a, b) => parseFloat(a) - parseFloat(b) : collator.compare;
      // Empty cells come last either way, and ties keep the order of their ranks.
      sorted = [...rows].sort(
        ({ [column]: a }, { [column]: b }) => !a - !b || direction * compare(a, b),
      );
      filter();
    };
  });
  search.oninput = filter;
  search.hidden = pager.hidden = false;
  filter();
}
