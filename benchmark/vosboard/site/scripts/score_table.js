// A ranked table with selectable columns, which recomputes CP from the user's weights.
{
  const { createHtml, isDefined } = vosboard;
  const [RAW_COLUMNS, NORMALIZED_COLUMNS] = [
    ["cp_raw", "dp", "ds", "dm"],
    ["dp_norm", "ds_norm", "dm_norm"],
  ];

  const switchPenaltyColumns = (columns, isRaw) => {
    const [addedIds, removedIds] = isRaw
      ? [RAW_COLUMNS, NORMALIZED_COLUMNS]
      : [NORMALIZED_COLUMNS, RAW_COLUMNS];
    return [...new Set([...columns.filter((id) => !removedIds.includes(id)), ...addedIds])];
  };

  vosboard.ScoreTable = class {
    /** `queryKeys.sort` and, if columns are selectable, `queryKeys.columns` name URL parameters. */
    constructor(table, queryKeys = {}) {
      Object.assign(this, { table, queryKeys, rankBy: table.dataset.rankBy });
      this.headings = new Map(
        [...table.querySelectorAll("th[data-column]:not(.rank, .name, .text)")].map((heading) => [
          heading.dataset.column,
          heading,
        ]),
      );
      this.defaultColumns = this.columns;
      this.rows = [...table.querySelectorAll("tr[data-method]")];
      this.rowsWithCells = this.rows.filter((row) => !row.matches(".unscored *"));
      this.scoredRows = this.rows.filter((row) => row.dataset.terms);
      this.rankedRows = this.rows.filter((row) => row.matches(".ranked *"));
      this.officialRanks = this.rankedRows.map((row) =>
        parseFloat(row.querySelector(".rank").dataset.value),
      );
      this.sorter = new vosboard.Sorter(table, queryKeys.sort);
      const panel = table.closest(".card").querySelector(".weights");
      this.weights = panel && new vosboard.Weights(panel, (isRaw) => this.setRawPenalties(isRaw));
    }

    get columns() {
      return [...this.headings.keys()].filter((id) => !this.headings.get(id).hidden);
    }

    /** Applies the columns, weights and sort order in `query`. Call it in a view. */
    applyQuery(query) {
      const weighting = this.weights?.applyQuery(query);
      const defaultColumns = weighting?.isRaw
        ? switchPenaltyColumns(this.defaultColumns, true)
        : this.defaultColumns;
      const ids = [...this.headings.keys()];
      this.hasExplicitColumns =
        !!this.queryKeys.columns && query.get(this.queryKeys.columns) !== null;
      const requestedColumns = this.hasExplicitColumns
        ? query.getChoices(this.queryKeys.columns, ids, defaultColumns)
        : defaultColumns;
      this.sorter.readQuery(query, this.rankBy);
      // The sort column is always visible.
      this.showColumns([...requestedColumns, this.rankBy, this.sorter.current.dataset.column]);
      if (weighting) this.reweight(weighting);
      this.sorter.sort();
    }

    /** Writes `columns` to the URL. Hiding the sort column restores the default order. */
    chooseColumns(columns, otherChanges = {}) {
      const sortColumn = this.sorter.current.dataset.column;
      const isHidden = this.headings.has(sortColumn) && !columns.includes(sortColumn);
      vosboard.go({
        ...(this.queryKeys.columns && { [this.queryKeys.columns]: columns }),
        ...(isHidden && { [this.sorter.key]: null }),
        ...otherChanges,
      });
    }

    setRawPenalties(isRaw) {
      const usesDefaultColumns = this.queryKeys.columns && !this.hasExplicitColumns;
      const columns = switchPenaltyColumns(this.columns, isRaw).filter((id) =>
        this.headings.has(id),
      );
      this.chooseColumns(columns, {
        raw: isRaw ? 1 : null,
        ...(usesDefaultColumns && { [this.queryKeys.columns]: null }),
      });
    }

    showColumns(ids) {
      for (const [id, heading] of this.headings) {
        const hidden = !ids.includes(id);
        if (hidden === heading.hidden) continue;
        for (const row of [heading.parentNode, ...this.rowsWithCells])
          row.cells[heading.cellIndex].hidden = hidden;
      }
    }

    /** CP is linear in its weights, so each row stores the unweighted terms in `data-terms`. */
    reweight({ weights, isCustom }) {
      for (const id of ["cp", "cp_raw"].filter((columnId) => this.headings.has(columnId))) {
        const cellIndex = this.headings.get(id).cellIndex;
        for (const row of this.scoredRows) {
          const terms = Object.entries(JSON.parse(row.dataset.terms)[id]);
          const value = terms.reduce((sum, [name, term]) => sum + weights[name] * (term ?? NaN), 0);
          row.cells[cellIndex].dataset.value = isDefined(value) ? value : "";
          row.cells[cellIndex].textContent = vosboard.show(value, "fixed");
        }
        const getValue = (row) => parseFloat(row.cells[cellIndex].dataset.value);
        const ranks = vosboard.computeRanks(this.rankedRows.map(getValue), "lower");
        this.rankedRows.forEach((row, rowIndex) =>
          row.cells[cellIndex].classList.toggle("best", ranks[rowIndex] === 1),
        );
        if (id === this.rankBy) {
          this.table.classList.toggle("reweighted", isCustom);
          this.showRanks(ranks);
          this.showBars(getValue, isCustom);
        }
      }
    }

    showRanks(ranks) {
      this.rankedRows.forEach((row, rowIndex) => {
        const [rank, cell] = [ranks[rowIndex], row.querySelector(".rank")];
        const rankGain = this.officialRanks[rowIndex] - rank;
        const changeMarker = createHtml(
          "span",
          { class: `moved ${rankGain > 0 ? "up" : "down"}` },
          (rankGain > 0 ? "▲" : "▼") + Math.abs(rankGain),
        );
        cell.dataset.value = rank || "";
        cell.replaceChildren(...(rankGain ? [changeMarker] : []), rank || "–");
        const betterRows = this.rankedRows.filter(
          (otherRow, otherIndex) =>
            otherRow.dataset.track === row.dataset.track && ranks[otherIndex] < rank,
        );
        for (const trackRank of row.querySelectorAll(".track b"))
          trackRank.replaceChildren(betterRows.length + 1);
      });
    }

    showBars(getValue, isCustom) {
      const maxValue = Math.max(...this.rankedRows.map(getValue).filter(isDefined));
      for (const row of this.scoredRows) {
        const bar = row.querySelector(".bar");
        bar.dataset.official ??= bar.style.getPropertyValue("--value");
        bar.style.setProperty(
          "--value",
          isCustom ? Math.min(getValue(row) / maxValue || 0, 1) : bar.dataset.official,
        );
      }
    }
  };

  vosboard.components.penalties = (card) => {
    const table = new vosboard.ScoreTable(card.querySelector("table"));
    vosboard.view(card, (query) => table.applyQuery(query));
  };
}
