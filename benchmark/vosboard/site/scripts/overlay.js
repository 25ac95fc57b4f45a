// Paints masks over a frame. A mask is run-length encoded as `rows`, `starts` and `stops`.
{
  const [TRUTH_MARK, ESTIMATE_MARK] = [1, 2];
  const [HIT, FALSE_POSITIVE, MISSED, OTHER_TRUTH, OTHER_ESTIMATE] = [1, 2, 4, 8, 16];
  const MIN_AREA_FOR_INNER_LABEL = 0.012; // as a fraction of the frame's area

  const forEachRun = (mask, callback) =>
    mask?.rows.forEach((row, index) => callback(row, mask.starts[index], mask.stops[index]));

  const computeArea = (mask) =>
    mask?.stops.reduce((sum, stop, index) => sum + stop - mask.starts[index], 0) ?? 0;

  const containsPoint = (mask, x, y) =>
    mask?.rows.some((row, index) => row === y && mask.starts[index] <= x && x < mask.stops[index]);

  // Packs RGBA bytes into one element of a Uint32Array view of ImageData, in native byte order.
  const packRgba = (color, opacity) => {
    const channels = [1, 3, 5].map((index) => parseInt(color.slice(index, index + 2), 16));
    return new Uint32Array(Uint8ClampedArray.of(...channels, 255 * opacity).buffer)[0];
  };

  const getErrorKind = (flags) => {
    const isWrongObject =
      (flags & FALSE_POSITIVE && flags & (MISSED | OTHER_TRUTH)) ||
      (flags & MISSED && flags & OTHER_ESTIMATE);
    if (isWrongObject) return "wrong-object";
    return flags & FALSE_POSITIVE
      ? "false-positive"
      : flags & MISSED
        ? "miss"
        : flags & HIT
          ? "hit"
          : null;
  };

  /** An RGBA layer with the dimensions of the video. */
  vosboard.Overlay = class {
    constructor(video, colors) {
      const { width, height } = video;
      Object.assign(this, { video, width, height, colors });
      this.imageData = new ImageData(width, height);
      this.pixels = new Uint32Array(this.imageData.data.buffer);
      this.marks = new Uint8Array(width * height);
      this.flags = new Uint8Array(width * height);
      this.layer = vosboard.createHtml("canvas", { width, height });
      this.lineWidth = Math.max(1, Math.round(Math.max(width, height) / 430));
    }

    forEachPixel(mask, callback) {
      forEachRun(mask, (row, start, stop) => {
        for (let index = row * this.width + start, end = index + stop - start; index < end; index++)
          callback(index);
      });
    }

    setRuns(array, mask, value) {
      forEachRun(mask, (row, start, stop) =>
        array.fill(value, row * this.width + start, row * this.width + stop),
      );
    }

    getErrorRgba(kind) {
      const { colour: color, opacity } = this.colors.errors[kind];
      return packRgba(color, opacity);
    }

    paintUnscored(mask) {
      this.setRuns(this.pixels, mask, this.getErrorRgba("unscored"));
    }

    /** Paints the inner boundary of `mask`, where `predicate(index, neighborIndex)` is true. */
    paintOutline(mask, rgba, predicate = () => true) {
      const { marks, pixels, lineWidth, width } = this;
      const neighborOffsets = [-lineWidth, lineWidth, -lineWidth * width, lineWidth * width];
      this.setRuns(marks, mask, 1);
      this.forEachPixel(mask, (index) => {
        for (const offset of neighborOffsets)
          if (marks[index + offset] === 0 && predicate(index, index + offset)) pixels[index] = rgba;
      });
      this.setRuns(marks, mask, 0);
    }

    paintObject(mask, color) {
      this.setRuns(this.pixels, mask, packRgba(color, this.colors.objectOpacity));
      this.paintOutline(mask, packRgba(color, 1));
    }

    /** Outlines an unselected object at low opacity. */
    paintFaintOutline(mask) {
      this.paintOutline(mask, packRgba("#ffffff", 0.35));
    }

    /**
     * Paints the hits and errors of `pairs` of `truth` and `estimate`. Overlap with `otherPairs`
     * counts as the wrong object.
     */
    paintErrors(pairs, otherPairs) {
      const { marks, flags, pixels } = this;
      flags.fill(0);
      for (const { truth, estimate } of otherPairs) {
        this.forEachPixel(truth, (index) => (flags[index] |= OTHER_TRUTH));
        this.forEachPixel(estimate, (index) => (flags[index] |= OTHER_ESTIMATE));
      }
      for (const { truth, estimate } of pairs) {
        this.setRuns(marks, truth, TRUTH_MARK);
        this.forEachPixel(estimate, (index) => {
          flags[index] |= marks[index] ? HIT : FALSE_POSITIVE;
          marks[index] = ESTIMATE_MARK;
        });
        this.forEachPixel(
          truth,
          (index) => (flags[index] |= marks[index] === TRUTH_MARK ? MISSED : 0),
        );
        for (const mask of [truth, estimate]) this.setRuns(marks, mask, 0);
      }
      const rgbaByFlags = Array.from(
        { length: 32 },
        (_, pixelFlags) => getErrorKind(pixelFlags) && this.getErrorRgba(getErrorKind(pixelFlags)),
      );
      for (const mask of pairs.flatMap(({ truth, estimate }) => [truth, estimate]))
        this.forEachPixel(mask, (index) => (pixels[index] = rgbaByFlags[flags[index]]));
      // A seam separates the hits of two adjacent objects.
      const isSeam = (index, neighborIndex) => flags[index] === HIT && flags[neighborIndex] === HIT;
      if (pairs.length > 1)
        for (const { truth } of pairs)
          this.paintOutline(truth, packRgba(this.colors.ground, 0.9), isSeam);
    }

    /**
     * Draws `image` and then the layer on `canvas`, and clears the layer. `isGrayscale` desaturates
     * and darkens the image, to give errors more contrast.
     */
    drawOn(canvas, image, isGrayscale) {
      const { width, height } = this;
      const context = Object.assign(canvas, { width, height }).getContext("2d");
      const fillCanvas = (globalCompositeOperation, fillStyle) =>
        Object.assign(context, { globalCompositeOperation, fillStyle }).fillRect(
          0,
          0,
          width,
          height,
        );
      if (image) context.drawImage(image, 0, 0);
      else fillCanvas("source-over", this.colors.ground);
      if (image && isGrayscale) {
        fillCanvas("saturation", "#000");
        fillCanvas("multiply", "#999");
      }
      context.globalCompositeOperation = "source-over";
      this.layer.getContext("2d").putImageData(this.imageData, 0, 0);
      context.drawImage(this.layer, 0, 0);
      this.pixels.fill(0);
    }

    /**
     * Returns the label's `x` and `y` as fractions of the frame size, or null for an empty mask.
     * The label is inside the mask, or above a small one (`isAbove`).
     */
    findLabelAnchor(mask) {
      const area = computeArea(mask);
      if (!area) return null;
      let [rowSum, best] = [0, { score: -Infinity }];
      forEachRun(mask, (row, start, stop) => (rowSum += row * (stop - start)));
      const isAbove = area < MIN_AREA_FOR_INNER_LABEL * this.width * this.height;
      forEachRun(mask, (row, start, stop) => {
        const score = isAbove ? -row : stop - start - 2 * Math.abs(row - rowSum / area);
        if (score > best.score) best = { score, x: (start + stop) / 2, y: row };
      });
      return { x: best.x / this.width, y: best.y / this.height, isAbove };
    }

    /** The smallest of `candidates` whose `mask` contains (`x`, `y`), in fractions of the frame. */
    hitTest(candidates, x, y) {
      const [column, row] = [Math.floor(x * this.width), Math.floor(y * this.height)];
      const matches = candidates.filter(({ mask }) => containsPoint(mask, column, row));
      return matches.sort((a, b) => computeArea(a.mask) - computeArea(b.mask))[0];
    }
  };
}
