// The board's main table: search, track filter, column selection, and selecting methods to compare.

vosboard.components.ranking = (section) => {
  if (!section.querySelector("table")) return;
  const queryAll = (selector) => [...section.querySelectorAll(selector)];
  const getValues = (inputs) => inputs.map(({ value }) => value);
  const getCheckedValues = (inputs) => getValues(inputs.filter((input) => input.checked));
  const searchInput = section.querySelector("[type=search]");
  const [columnCheckboxes, trackRadios, methodCheckboxes] = ["column", "track", "tick"].map(
    (name) => queryAll(`[name=${name}]`),
  );
  const table = new vosboard.ScoreTable(section.querySelector("table"), {
    sort: "sort",
    columns: "columns",
  });

  vosboard.view(section, (query) => {
    table.applyQuery(query);
    for (const checkbox of columnCheckboxes)
      checkbox.checked = table.columns.includes(checkbox.value);
  });

  // Filtering only hides rows: ranks and normalized scores remain those of the whole board.
  vosboard.view(section, (query) => {
    const searchText = query.get("search") ?? "";
    const track = query.getChoice("track", getValues(trackRadios), "");
    if (searchInput.value !== searchText) searchInput.value = searchText;
    for (const radio of trackRadios) radio.checked = radio.value === track;
    const searchTerms = searchText.toLowerCase().split(/\s+/);
    for (const row of table.rows) {
      const text =
        `${row.dataset.method} ${row.querySelector(".name").dataset.value}`.toLowerCase();
      row.hidden =
        !searchTerms.every((term) => text.includes(term)) ||
        (!!track && row.dataset.track !== track);
    }
    for (const body of queryAll("tbody"))
      body.hidden = !body.querySelector("[data-method]:not([hidden])");
    const [rankedCount, visibleCount] = [table.rankedRows, table.rows].map(
      (rows) => rows.filter((row) => !row.hidden).length,
    );
    const unrankedText =
      visibleCount > rankedCount ? `, and ${visibleCount - rankedCount} unranked` : "";
    section.querySelector(".count").textContent =
      `${rankedCount} of ${table.rankedRows.length} shown${unrankedText}`;
    section.querySelector(".no-match").hidden = visibleCount > 0;
  });

  vosboard.view(section, (query) => {
    const selectedIds = query.getChoices("ticked", getValues(methodCheckboxes), [], "method");
    for (const checkbox of methodCheckboxes)
      checkbox.checked = selectedIds.includes(checkbox.value);
    const link = section.querySelector(".compare");
    if (!link) return;
    link.href = vosboard.buildUrl("compare.html", {
      methods: selectedIds.length ? selectedIds : null,
    });
    link.textContent = selectedIds.length ? `Compare ${selectedIds.length}` : "Compare";
    link.classList.toggle("primary", selectedIds.length > 0);
  });

  section.addEventListener("input", ({ target }) => {
    if (target === searchInput) vosboard.go({ search: searchInput.value || null });
    if (target.name === "track") vosboard.go({ track: target.value || null });
    if (target.name === "column") table.chooseColumns(getCheckedValues(columnCheckboxes));
    if (target.name === "tick")
      vosboard.go({ ticked: getCheckedValues(methodCheckboxes).join() || null });
  });
};
