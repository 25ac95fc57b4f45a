// The viewer's panels: one for the truth, and one per method. A panel shows the current frame or a
// status that explains why it cannot. It never shows a stale frame.
{
  const { createHtml, show } = vosboard;

  const MIN_LABEL_DISTANCE = 0.035; // as a fraction of the frame size

  const createButton = (label, onclick, attributes = {}) =>
    createHtml("button", { type: "button", class: "button small", onclick, ...attributes }, label);

  const createObjectButton = (object, isSelected, attributes, ...content) =>
    createHtml(
      "button",
      {
        type: "button",
        "data-object": object.key,
        "aria-label": object.name,
        "aria-pressed": String(isSelected),
        onclick: () => vosboard.go({ object: isSelected ? null : object.key }, { push: true }),
        ...attributes,
      },
      ...content,
    );
  vosboard.createObjectButton = createObjectButton;

  const LOADING_STATUS = { state: "loading", title: "Loading…" };
  const createFailureStatus = (resourceName, { isProblem, message }) => ({
    state: "failed",
    title: `${resourceName} couldn't be loaded`,
    detail: isProblem && message,
  });
  const ABSENT_STATUS = {
    state: "absent",
    title: "Its masks aren't at hand",
    detail: "So its errors can't be shown.",
  };

  // The status that prevents a panel from showing the frame, or null.
  const getBlockingStatus = ({ videoFile, image, truth }, track) => {
    if (track && !track.directory) return ABSENT_STATUS;
    if (track?.preview.error?.isProblem)
      return { ...ABSENT_STATUS, detail: track.preview.error.message };
    if (videoFile.error) return createFailureStatus("The video", videoFile.error);
    if (truth?.error) return createFailureStatus("The true masks", truth.error);
    const error = track?.preview.error ?? track?.masks?.error;
    if (error) return createFailureStatus("Its masks", error);
    return !truth?.value || image.pending || (track && !track.masks?.value) ? LOADING_STATUS : null;
  };

  // The status of a frame that is displayed.
  const getFrameStatus = ({ image, frames, frameIndex }, track) => {
    if (image.error)
      return { ...createFailureStatus("The picture", image.error), state: "partial" };
    if (track && !track.scoredFrames.has(frames[frameIndex]))
      return { state: "unscored", title: "Not scored" };
    if (track?.preview.value.differs)
      return { state: "differs", title: "These masks differ from its record's" };
    return { state: "shown" };
  };

  /** Each object with its `truth` mask and, if the method is scored on it, its `estimate`. */
  const getMaskPairs = ({ objects, truth }, track) => {
    const estimates = new Map();
    for (const [objectIndex, mask] of track?.masks.value.objects ?? [])
      estimates.set(track.curves.objects[objectIndex].key, mask);
    return objects.map((object) => ({
      object,
      truth: truth.value.objects.get(object.index),
      estimate: estimates.get(object.key),
    }));
  };

  vosboard.Panel = class {
    /** The truth's panel has no `method`. `actions` are the viewer's. */
    constructor(method, swatch, hasImage, actions) {
      Object.assign(this, { method, actions, key: method ? `method:${method.id}` : "truth" });
      this.name = method?.name ?? "Truth";
      const label = method ? `The masks of ${method.name}` : "The true masks";
      this.canvas = createHtml("canvas", {
        role: "img",
        "aria-label": label,
        onclick: (event) => this.handleCanvasClick(event),
      });
      this.labels = createHtml("div", { class: "labels" });
      this.status = createHtml("div", { class: "status" });
      this.imageContainer =
        hasImage && createHtml("div", { class: "picture" }, this.canvas, this.labels, this.status);
      this.missingFramesNote = createHtml("small", { hidden: true }, "its frames aren't at hand");
      this.metricName = createHtml("span");
      this.frameScore = createHtml("b");
      this.totalScore = createHtml("span", { class: "total" });
      this.worstButton = createButton("Worst frame", () => actions.jump(this.worstIndex));
      const enlargeButton = createButton(
        "Enlarge",
        () => vosboard.go({ enlarge: this.key }, { push: true }),
        {
          class: "enlarge",
          "aria-label": `Enlarge ${this.name}`,
        },
      );
      this.element = createHtml(
        "figure",
        { "data-method": method?.id },
        createHtml(
          "figcaption",
          {},
          swatch,
          createHtml("bdi", {}, this.name),
          this.missingFramesNote,
          hasImage && enlargeButton,
        ),
        this.imageContainer
          ? createHtml("div", { class: "window" }, this.imageContainer)
          : this.status,
        method &&
          createHtml("p", {}, this.metricName, this.frameScore, this.totalScore, this.worstButton),
      );
    }

    show(viewerState, overlay) {
      const track = viewerState.tracks.find(({ method }) => method === this.method);
      if (track) this.showScores(viewerState, track);
      if (!this.imageContainer) return this.setStatus(this.getScoreOnlyStatus(viewerState, track));
      this.missingFramesNote.hidden = !!track || viewerState.video?.hasPictures !== false;
      const blockingStatus = getBlockingStatus(viewerState, track);
      this.setStatus(blockingStatus ?? getFrameStatus(viewerState, track));
      if (viewerState.video)
        this.element.style.setProperty(
          "--aspect",
          viewerState.video.width / viewerState.video.height,
        );
      const paintKey = [
        viewerState.frameIndex,
        viewerState.overlay,
        !blockingStatus,
        !viewerState.image?.value,
      ].join();
      if (paintKey === this.paintKey) return;
      [this.paintKey, this.overlay, this.hitTargets] = [paintKey, overlay, []];
      this.labels.replaceChildren();
      if (blockingStatus) this.canvas.getContext("2d").reset();
      else this.paint(viewerState, track, overlay);
    }

    getScoreOnlyStatus({ frames, frameIndex }, { pending, error, curves, scoredFrames }) {
      if (pending || error)
        return error ? createFailureStatus("Its frame scores", error) : LOADING_STATUS;
      if (!curves) return { state: "absent", title: "No frame scores" };
      return scoredFrames.has(frames[frameIndex])
        ? { state: "shown" }
        : { state: "unscored", title: "Not scored" };
    }

    showScores({ metric, frameIndex, selectedObject }, { values, total, worstIndex }) {
      this.metricName.textContent = metric.label;
      this.frameScore.textContent = show(values[frameIndex], metric.style);
      this.totalScore.textContent = `${selectedObject ? "object" : "video"} ${show(total, metric.style)}`;
      this.worstIndex = worstIndex;
      this.worstButton.disabled = worstIndex < 0;
    }

    setStatus({ state, title, detail }) {
      if (this.element.dataset.state === state && this.statusTitle === title) return;
      [this.element.dataset.state, this.statusTitle] = [state, title];
      const retryButton = state === "failed" && createButton("Try again", this.actions.retry);
      this.status.replaceChildren(
        ...[
          title && createHtml("strong", {}, title),
          detail && createHtml("small", {}, detail),
          retryButton,
        ].filter(Boolean),
      );
    }

    paint(viewerState, track, overlay) {
      const { selectedObject, image, truth, objects } = viewerState;
      const pairs = viewerState.overlay === "none" ? [] : getMaskPairs(viewerState, track);
      const isHighlighted = ({ object }) =>
        !selectedObject || (track ? object === selectedObject : object.id === selectedObject.id);
      const showsErrors = !!track && viewerState.overlay === "errors";
      const getDisplayedMask = (pair) => (track && !showsErrors ? pair.estimate : pair.truth);
      const [highlightedPairs, otherPairs] = [
        pairs.filter(isHighlighted),
        pairs.filter((pair) => !isHighlighted(pair)),
      ];

      if (viewerState.overlay !== "none") overlay.paintUnscored(truth.value.void);
      for (const pair of otherPairs) overlay.paintFaintOutline(getDisplayedMask(pair));
      if (showsErrors) {
        for (const pair of highlightedPairs) if (!pair.estimate) overlay.paintUnscored(pair.truth);
        // The selected object's copy in another group does not count as another object.
        const otherObjectPairs = otherPairs.filter(({ object }) => object.id !== selectedObject.id);
        overlay.paintErrors(
          highlightedPairs.filter(({ estimate }) => estimate),
          otherObjectPairs,
        );
      } else
        for (const pair of highlightedPairs)
          overlay.paintObject(getDisplayedMask(pair), pair.object.color);
      overlay.drawOn(this.canvas, image.value, showsErrors);

      if (objects.length < 2) return;
      const orderedPairs = [...highlightedPairs, ...otherPairs];
      this.selectedObject = selectedObject;
      this.hitTargets = orderedPairs.map((pair) => ({
        object: pair.object,
        mask: getDisplayedMask(pair),
      }));
      this.estimateHitTargets = pairs.map(({ object, estimate }) => ({ object, mask: estimate }));
      const anchorById = new Map();
      for (const pair of orderedPairs) {
        const anchor =
          overlay.findLabelAnchor(getDisplayedMask(pair)) ?? overlay.findLabelAnchor(pair.estimate);
        if (!anchor || anchorById.has(pair.object.id)) continue;
        this.addLabel(pair.object, anchor, [...anchorById.values()], !isHighlighted(pair));
        anchorById.set(pair.object.id, anchor);
      }
    }

    addLabel(object, { x, y, isAbove }, usedAnchors, isFaint) {
      // The labels of overlapping objects are shifted horizontally.
      const shift = usedAnchors.filter(
        (other) => Math.hypot(other.x - x, other.y - y) < MIN_LABEL_DISTANCE,
      ).length;
      const attributes = {
        class: `object-label${isAbove ? " above" : ""}${isFaint ? " faint" : ""}`,
        style: `--x:${x};--y:${y};--shift:${shift};--colour:${object.color}`,
        tabindex: -1, // The object chips are the keyboard equivalent.
      };
      this.labels.append(
        createObjectButton(object, object === this.selectedObject, attributes, object.id),
      );
    }

    /**
     * A click on an object selects it. A click on the selected object or the background deselects.
     */
    handleCanvasClick({ offsetX, offsetY, target }) {
      if (!this.hitTargets?.length) return;
      const [x, y] = [offsetX / target.clientWidth, offsetY / target.clientHeight];
      const hit =
        this.overlay.hitTest(this.hitTargets, x, y) ??
        this.overlay.hitTest(this.estimateHitTargets, x, y);
      const key = hit && hit.object !== this.selectedObject ? hit.object.key : null;
      if (key !== null || this.selectedObject) vosboard.go({ object: key }, { push: true });
    }
  };
}
