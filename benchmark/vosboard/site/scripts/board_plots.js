// The board's overlap plot, and its charts of penalties by frame.

vosboard.components.plots = (card) => {
  const { createHtml, Chart } = vosboard;
  const select = card.querySelector("select");
  const overlapChart = new Chart(card.querySelector(".overlap .chart"), 402);
  const penaltyCharts = new Map();
  let picker;

  const showOverlap = (methods, selectedMethods) => {
    const thresholdCount = methods[0].overlap.length;
    const unselectedMethods = methods.filter(
      (method) => method.ranked && !selectedMethods.includes(method),
    );
    const formatAuc = ({ scores }) =>
      vosboard.isDefined(scores.auc) ? ` (AUC ${vosboard.show(scores.auc, "percent")})` : "";
    card.querySelector(".overlap").hidden = !thresholdCount;
    overlapChart.show({
      title: "% of frames with J above the threshold",
      style: "percent",
      step: "Threshold",
      labels: methods[0].overlap.map((_, index) => (index / (thresholdCount - 1)).toFixed(2)),
      series: [
        ...selectedMethods.map((method) => ({
          ...picker.createSeries(method, method.overlap),
          name: method.name + formatAuc(method),
        })),
        ...unselectedMethods.map((method) => ({ values: method.overlap })),
      ],
    });
  };

  const showPenalty = ({ id, heading, style }, selectedMethods, { frames, getCurve }) => {
    if (!penaltyCharts.has(id)) {
      const container = card
        .querySelector(".charts")
        .appendChild(createHtml("div", { class: "chart" }));
      penaltyCharts.set(id, new Chart(container, 134));
    }
    const series = selectedMethods.map((method) =>
      picker.createSeries(method, getCurve(method, id)),
    );
    penaltyCharts.get(id).show({ title: heading, style, step: "Frame", labels: frames, series });
  };

  vosboard.view(card, async (query) => {
    const board = await vosboard.loadBoard();
    const methods = board.methods.filter((method) => method.framesFile);
    picker ??= new vosboard.MethodPicker(card.querySelector(".picker"), methods, 5);
    const selectedMethods = picker.applyQuery(query);
    const sequenceNames = board.sequences.map(({ name }) => name);
    const sequenceName = query.getChoice("sequence", sequenceNames, sequenceNames[0]);
    vosboard.fillSelect(select, board.sequenceOptions, sequenceName);
    const penalties = ["dp", "ds", "dm"].map(board.getMetric).filter(Boolean);
    card.querySelector(".by-frame").hidden = !penalties.length;
    const curves = await vosboard.loadCurves(
      penalties.length ? selectedMethods : [],
      sequenceNames.indexOf(sequenceName),
    );
    return () => {
      showOverlap(methods, selectedMethods);
      for (const penalty of penalties) showPenalty(penalty, selectedMethods, curves);
    };
  });
  select.addEventListener("change", () => vosboard.go({ sequence: select.value }));
};
