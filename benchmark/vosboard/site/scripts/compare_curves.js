// The compare page's curves by frame. Returns the function that renders a comparison.

vosboard.createCurvesRenderer = (section) => {
  const { createHtml } = vosboard;
  const MAX_COLORED_METHODS = 6;
  const chart = new vosboard.Chart(section.querySelector(".chart"), 300);

  return ({
    board,
    picker,
    selectedMethods,
    frameMetric,
    pair,
    sequence,
    curves,
    getSequenceUrl,
  }) => {
    section.hidden = !frameMetric;
    if (!frameMetric) return;
    vosboard.fillSelect(section.querySelector("select"), board.sequenceOptions, sequence.name);
    // With more than MAX_COLORED_METHODS methods, only the pair's lines are colored.
    const coloredMethods =
      selectedMethods.length > MAX_COLORED_METHODS ? [pair.first, pair.second] : selectedMethods;
    const grayMethods = selectedMethods.filter((method) => !coloredMethods.includes(method));
    chart.show({
      title: frameMetric.heading,
      style: frameMetric.style,
      step: "Frame",
      labels: curves.frames,
      series: [
        ...coloredMethods.map((method) =>
          picker.createSeries(method, curves.getCurve(method, frameMetric.id)),
        ),
        ...grayMethods.map((method) => ({ values: curves.getCurve(method, frameMetric.id) })),
      ],
    });
    const { frame } = sequence;
    chart.setCursor(curves.frames.indexOf(frame));
    section.querySelector("header p").textContent = frame
      ? "The line marks the frame where the pair differs most."
      : `No frame of this sequence separates the pair in ${frameMetric.label}.`;
    section
      .querySelector(".chart-foot")
      .replaceChildren(
        ...coloredMethods.map((method) =>
          createHtml("span", {}, picker.createSwatch(method), createHtml("bdi", {}, method.name)),
        ),
        createHtml(
          "a",
          { class: "button small", href: getSequenceUrl(sequence) },
          frame ? `Open frame ${frame}` : "Open the sequence",
        ),
      );
  };
};
