// The viewer's charts over time: the methods' curves, their causes of lost J, and a row per object
// with its curve, score and worst frame.
{
  const { createHtml, createSvg, show, isDefined, computeMeanCurve } = vosboard;
  const MIN_CAUSE_LOSS = 0.005;

  const createColorSquare = (color) =>
    createHtml("i", { class: "square", style: `background:${color}` });

  const findMaxValue = (curves) =>
    curves.reduce((max, values) => values.reduce((a, b) => (b > a ? b : a), max), 0);

  const createObjectSeries = (object, values) => {
    const stroke = `stroke:${object.color};stroke-width:1.25;stroke-opacity:0.8`;
    const line = createSvg("path", { class: "series", d: "M1 4H19", style: stroke });
    const swatch = createSvg("svg", { class: "swatch", width: 20, height: 8 }, line);
    return { name: object.name, values, stroke, swatch };
  };

  vosboard.Timeline = class {
    constructor(viewer, picker, causes, actions) {
      Object.assign(this, { picker, causes, actions });
      this.mainChart = new vosboard.Chart(viewer.querySelector(".curves"), 190, actions.scrub);
      this.causesSection = viewer.querySelector(".causes-part");
      this.objectsSection = viewer.querySelector(".objects-part");
    }

    show(viewerState) {
      const { metric, frames, skipped, selectedObject, objects } = viewerState;
      const tracks = viewerState.tracks.filter(({ curves }) => curves);
      this.axisOptions = { step: "Frame", labels: frames, skipped };
      this.charts = [this.mainChart];
      const series = tracks.map(({ method, values }) => this.picker.createSeries(method, values));
      // With a single method, also plot each object's curve beside the mean.
      if (tracks.length === 1 && objects.length > 1 && !selectedObject) {
        series[0].stroke += ";stroke-width:3";
        for (const object of objects)
          series.push(
            createObjectSeries(object, this.getObjectCurve(tracks[0], object, viewerState)),
          );
      }
      const subtitle =
        selectedObject?.name.replace("O", "o") ?? (objects.length > 1 && "mean over objects");
      this.mainChart.element.hidden = !tracks.length;
      this.mainChart.height = viewerState.videoFile ? 190 : 280;
      const title = [metric.heading, subtitle].filter(Boolean).join(", ");
      this.mainChart.show({ ...this.axisOptions, title, style: metric.style, series });
      this.showCauses(tracks, viewerState);
      this.showObjects(tracks, viewerState);
    }

    setCursor(frameIndex) {
      for (const chart of this.charts) chart.setCursor(frameIndex ?? -1);
    }

    getObjectCurve({ curves }, { key }, { metric, frames }) {
      return computeMeanCurve(
        curves.objects.filter((object) => object.key === key),
        metric.id,
        frames,
      );
    }

    addChart(height, variant, content) {
      const chart = new vosboard.Chart(
        createHtml("div", { class: "chart" }),
        height,
        this.actions.scrub,
        variant,
      );
      chart.show({ ...this.axisOptions, ...content });
      this.charts.push(chart);
      return chart.element;
    }

    showCauses(tracks, { frames }) {
      const tracksWithCauses = tracks.filter(({ curves }) =>
        isDefined(curves.getTotal(this.causes[0].id)),
      );
      const lanes = tracksWithCauses.map(({ objects }) =>
        this.causes.map(({ id, label, colour: color }) => {
          const values = computeMeanCurve(objects, id, frames);
          return { id, name: label, values, fill: color, swatch: createColorSquare(color) };
        }),
      );
      const sumSeries = (series) =>
        frames.map((_, frameIndex) =>
          series.reduce((total, causeSeries) => total + causeSeries.values[frameIndex], 0),
        );
      const minUpperBound = Math.max(findMaxValue(lanes.map(sumSeries)), 0.02);
      const createLane = (series, laneIndex) =>
        this.addChart(lanes.length > 2 ? 78 : 100, "lane", {
          title: tracksWithCauses[laneIndex].method.name,
          style: "percent",
          series,
          minUpperBound,
        });
      this.causesSection.hidden = !lanes.length;
      this.causesSection.querySelector(".lanes").replaceChildren(...lanes.map(createLane));
    }

    showObjects(tracks, viewerState) {
      const { objects, metric, selectedObject } = viewerState;
      this.objectsSection.hidden = objects.length < 2 || !tracks.length;
      const listedObjects = this.objectsSection.hidden ? [] : objects;
      const curves = listedObjects.map((object) =>
        tracks.map((track) => this.getObjectCurve(track, object, viewerState)),
      );
      const minUpperBound = Math.max(
        findMaxValue(curves.flat()),
        metric.style === "percent" ? 1 : 0,
      );
      const createRow = (object, objectIndex) => {
        const series = tracks.map(({ method }, trackIndex) =>
          this.picker.createSeries(method, curves[objectIndex][trackIndex]),
        );
        const title = `${metric.label} of ${object.name}`;
        const name = createHtml(
          "bdi",
          {},
          object.name,
          object.description ? createHtml("small", {}, object.description) : null,
        );
        return createHtml(
          "li",
          { class: object === selectedObject && "picked" },
          vosboard.createObjectButton(
            object,
            object === selectedObject,
            { class: "object-name" },
            createColorSquare(object.color),
            name,
          ),
          this.addChart(46, "bare", { title, style: metric.style, series, minUpperBound }),
          createHtml(
            "div",
            {},
            tracks.map((track, trackIndex) =>
              this.createScoreLine(track, object, curves[objectIndex][trackIndex], viewerState),
            ),
          ),
        );
      };
      this.objectsSection.querySelector(".metric-name").textContent = metric.label;
      this.objectsSection.querySelector("ul").replaceChildren(...listedObjects.map(createRow));
    }

    createScoreLine({ method, curves }, object, values, { metric, frames }) {
      const objectScores = curves.objects.find(({ key }) => key === object.key);
      const worstIndex = vosboard.findWorstIndex(values, metric);
      const cause =
        this.causes[vosboard.findMaxIndex(this.causes.map(({ id }) => objectScores?.getTotal(id)))];
      const loss = cause && objectScores.getTotal(cause.id);
      const jumpText = `Frame ${vosboard.shortenLabel(frames[worstIndex] ?? "")}`;
      const jumpAttributes = {
        type: "button",
        class: "button small",
        // The accessible name must contain the visible text (WCAG 2.5.3).
        "aria-label": `${jumpText}: worst frame of ${object.name} for ${method.name}`,
        "data-worst": `${method.id} ${object.key}`,
        onclick: () => this.actions.jump(worstIndex, { object: object.key }),
      };
      return createHtml(
        "p",
        { "data-method": method.id },
        createHtml(
          "span",
          { class: "who" },
          this.picker.createSwatch(method),
          createHtml("bdi", {}, method.name),
        ),
        createHtml("b", {}, show(objectScores?.getTotal(metric.id), metric.style)),
        createHtml(
          "span",
          {
            class: "why",
            title:
              loss > MIN_CAUSE_LOSS && `Its costliest cause, in points of J. ${cause.description}`,
          },
          loss > MIN_CAUSE_LOSS
            ? [createColorSquare(cause.colour), `${cause.label} ${show(loss, "percent")}`]
            : [],
        ),
        worstIndex < 0
          ? createHtml("small", {}, objectScores ? "No value" : "Not scored")
          : createHtml("button", jumpAttributes, jumpText),
      );
    }
  };
}
