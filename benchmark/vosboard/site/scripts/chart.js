// A line chart over equally spaced steps. It fits its element's width, and shows the values under
// the pointer in a tooltip.
{
  const { createHtml, createSvg, isDefined } = vosboard;
  const MARGINS = {
    full: { top: 26, right: 10, bottom: 24, left: 46 },
    lane: { top: 24, right: 10, bottom: 6, left: 46 },
    bare: { top: 3, right: 2, bottom: 3, left: 2 },
  };
  // A short chart has only two tick intervals, so they must fit its values closely.
  const FINE_FACTORS = [1, 1.5, 2, 2.5, 3, 4, 5, 7.5, 10];
  const MAX_TOOLTIP_ROWS = 12;

  const roundStep = (rawStep, factors = [1, 2, 5, 10]) => {
    const power = 10 ** Math.floor(Math.log10(rawStep));
    return power * factors.find((factor) => factor * power >= rawStep * 0.999);
  };

  const computeTicks = (series, minUpperBound, targetStepCount) => {
    let [low, high] = [0, minUpperBound];
    for (const value of series.flatMap(({ values }) => [...values].filter(isDefined))) {
      [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
    const step = roundStep(
      (high - low || 1) / targetStepCount,
      targetStepCount > 2 ? undefined : FINE_FACTORS,
    );
    const firstMultiple = Math.floor(low / step);
    const stepCount = Math.max(Math.ceil(high / step - 1e-6) - firstMultiple, 1);
    return Array.from({ length: stepCount + 1 }, (_, index) => (firstMultiple + index) * step);
  };

  const formatTick = (value, style) => {
    const number = Number((style === "percent" ? value * 100 : value).toPrecision(6));
    return number && (Math.abs(number) < 0.001 || Math.abs(number) >= 1e6)
      ? number.toExponential()
      : number;
  };

  // Axis labels use only the frame number: "birdfall2_00018" becomes "18".
  const shortenLabel = (name) =>
    name.includes(".") ? name : (name.match(/0*(\d+)$/)?.[1] ?? name);
  vosboard.shortenLabel = shortenLabel;

  // An isolated point is a zero-length segment, which its round line cap makes visible.
  const buildLinePath = (values, scaleX, scaleY) =>
    Array.from(values, (value, index) => {
      if (!isDefined(value)) return "";
      const point = `${scaleX(index).toFixed(1)} ${scaleY(value).toFixed(1)}`;
      return isDefined(values[index - 1]) ? `L${point}` : `M${point}h0`;
    }).join("");

  /** `variant` is "full", "lane" (shares the x axis of a chart above it) or "bare" (no axes). */
  vosboard.Chart = class {
    constructor(element, height, onSelect, variant = "full") {
      Object.assign(this, { element, height, onSelect, variant });
      new ResizeObserver(() => element.clientWidth !== this.width && this.draw()).observe(element);
      // A touch may be the start of a page scroll, so only its click event selects a step.
      const handlePointerMove = (event) =>
        event.pointerType !== "touch" && this.handlePointer(event, event.buttons === 1);
      element.addEventListener("pointermove", handlePointerMove);
      element.addEventListener("pointerdown", (event) => {
        this.isTouched = event.pointerType === "touch";
        handlePointerMove(event);
      });
      element.addEventListener(
        "click",
        (event) => this.isTouched && this.handlePointer(event, true),
      );
      element.addEventListener("pointerleave", () => {
        vosboard.tooltip.hide();
        this.moveRule(".pointer", -1);
      });
    }

    /**
     * `labels` name the steps, and `step` is their unit. A series without `stroke` is gray, and
     * those with `fill` are stacked as bands. The y axis extends at least to `minUpperBound`. Steps
     * that are true in `skipped` are shaded.
     */
    show({
      title,
      style,
      step,
      labels,
      series,
      minUpperBound = style === "percent" ? 1 : 0,
      skipped = [],
    }) {
      Object.assign(this, { title, style, step, labels, series, minUpperBound, skipped });
      this.draw();
    }

    setCursor(index) {
      this.cursor = index;
      this.moveRule(".cursor", index);
    }

    draw() {
      const { labels, series, variant } = this;
      const width = (this.width = this.element.clientWidth);
      const height = Math.min(this.height, Math.round(0.8 * width));
      if (!labels || !width) return;
      const { top, left, ...margin } = MARGINS[variant];
      const [right, bottom] = [width - margin.right, height - margin.bottom];
      const ticks = computeTicks(
        series,
        this.minUpperBound,
        variant !== "full" ? 2 : height > 200 ? 5 : 3,
      );
      const scaleX = (this.scaleX = (index) =>
        left + ((right - left) * index) / Math.max(labels.length - 1, 1));
      const scaleY = (value) =>
        bottom - ((bottom - top) * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);
      const getClampedX = (index) => Math.min(Math.max(scaleX(index), left), right).toFixed(1);
      const buildColumnPath = (index, from, to) =>
        `M${getClampedX(index - 0.5)} ${from.toFixed(1)}H${getClampedX(index + 0.5)}V${to.toFixed(1)}H${getClampedX(index - 0.5)}z`;

      const labelWidth = 7 * shortenLabel(labels.at(-1) ?? "").length + 36;
      const labelInterval = roundStep(
        Math.max(((labels.length - 1) * labelWidth) / (right - left), 1),
      );
      const createStepLabel = (name, index) => {
        if (index % labelInterval) return null;
        const text = shortenLabel(name);
        const anchor = scaleX(index) + 3.5 * text.length > width ? "end" : "middle";
        return createSvg("text", { x: scaleX(index), y: bottom + 17, "text-anchor": anchor }, text);
      };
      const createTickLabel = (tick) =>
        createSvg(
          "text",
          { x: left - 8, y: scaleY(tick) + 4, "text-anchor": "end" },
          formatTick(tick, this.style),
        );
      const createRule = (name) =>
        createSvg("line", { class: name, y1: top, y2: bottom, visibility: "hidden" });
      const stackHeights = new Float64Array(labels.length);
      const createBand = ({ id, values, fill }) => {
        const buildSegment = (value, index) =>
          value > 0
            ? buildColumnPath(
                index,
                scaleY(stackHeights[index]),
                scaleY((stackHeights[index] += value)),
              )
            : "";
        return createSvg("path", {
          class: "band",
          "data-band": id,
          fill,
          d: Array.from(values, buildSegment).join(""),
        });
      };
      const createLine = ({ id, values, stroke }) =>
        createSvg("path", {
          class: stroke ? "series" : "series context",
          "data-method": id,
          style: stroke,
          d: buildLinePath(values, scaleX, scaleY),
        });
      const skipped = this.skipped
        .map((isSkipped, index) => (isSkipped ? buildColumnPath(index, top, bottom) : ""))
        .join("");

      this.element.replaceChildren(
        createSvg(
          "svg",
          { height, role: "img", "aria-label": `${this.title}, by ${this.step.toLowerCase()}` },
          variant !== "bare" && createSvg("text", { class: "title", x: 0, y: 12 }, this.title),
          skipped ? createSvg("path", { class: "skipped", d: skipped }) : null,
          ticks.map((tick) =>
            createSvg("line", {
              class: "grid",
              x1: left,
              x2: right,
              y1: scaleY(tick),
              y2: scaleY(tick),
            }),
          ),
          variant !== "bare" && ticks.map(createTickLabel),
          variant === "full" && labels.map(createStepLabel),
          series.filter(({ fill }) => fill).map(createBand),
          createRule("pointer"),
          // The leading method is drawn last, on top.
          series
            .filter(({ fill }) => !fill)
            .toReversed()
            .map(createLine),
          createRule("cursor"),
        ),
      );
      this.moveRule(".cursor", this.cursor);
    }

    moveRule(selector, index) {
      const rule = this.element.querySelector(selector);
      rule?.setAttribute("visibility", index >= 0 ? "visible" : "hidden");
      if (index >= 0) rule?.setAttribute("transform", `translate(${this.scaleX(index)})`);
    }

    handlePointer({ clientX, clientY }, shouldSelect) {
      if (!this.scaleX || !this.labels.length) return;
      const fractionalIndex =
        (clientX - this.element.getBoundingClientRect().left - this.scaleX(0)) /
        (this.scaleX(1) - this.scaleX(0));
      const index = Math.min(Math.max(Math.round(fractionalIndex), 0), this.labels.length - 1);
      const labeledSeries = this.series.filter(
        ({ stroke, fill, values }) => stroke || (fill && values[index] > 0),
      );
      const tooltipRows = labeledSeries
        .slice(0, MAX_TOOLTIP_ROWS)
        .map(({ swatch, name, values }) =>
          createHtml(
            "p",
            {},
            swatch,
            createHtml("bdi", {}, name),
            createHtml("b", {}, vosboard.show(values[index], this.style)),
          ),
        );
      this.moveRule(".pointer", index);
      const heading = `${this.step} ${this.labels[index]}${this.skipped[index] ? ", not scored" : ""}`;
      vosboard.tooltip.show(
        clientX + 12,
        clientY + 12,
        createHtml("small", {}, heading),
        ...(this.skipped[index] ? [] : tooltipRows),
      );
      if (shouldSelect) this.onSelect?.(index);
    }
  };
}
