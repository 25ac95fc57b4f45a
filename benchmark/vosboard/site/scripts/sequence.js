// The viewer: every method's panel and curve on one video, synchronized by one scrubber. Controls
// only change the URL, and `draw` renders from the URL.
{
  const { createHtml, go } = vosboard;
  const FRAME_INTERVAL_MILLISECONDS = 80;
  const LOADING_DELAY_MILLISECONDS = 150;
  const DEFAULT_METHOD_COUNT = 3;

  const parseSequence = (json) => {
    const { position: index, ...sequence } = JSON.parse(json);
    return { ...sequence, index };
  };

  class Viewer {
    panels = [];

    constructor(element, board) {
      Object.assign(this, { element, board, ...JSON.parse(element.dataset.settings) });
      this.findElement = (selector) => element.querySelector(selector);
      this.videoList = document.querySelector(".video-list") && new vosboard.VideoList(board);
      this.fixedSequence = this.videoList ? null : parseSequence(element.dataset.sequence);
      this.previews = new vosboard.Previews(() => this.view.draw());
      this.picker = new vosboard.MethodPicker(
        this.findElement(".picker"),
        board.methods,
        DEFAULT_METHOD_COUNT,
      );
      this.actions = {
        scrub: (frameIndex) => this.goToFrame(frameIndex),
        jump: (frameIndex, otherChanges) =>
          this.goToFrame(frameIndex, otherChanges, { push: true }),
        retry: () => {
          this.previews.clearFailures();
          this.view.draw();
        },
      };
      this.timeline = new vosboard.Timeline(element, this.picker, this.causes, this.actions);
      this.panelDialog = new vosboard.PanelDialog(
        this.findElement(".stage"),
        this.findElement("dialog"),
      );
      const frameMetrics = board.metrics.filter(({ id, byFrame }) => id === byFrame);
      vosboard.fillSelect(
        this.findElement("[name=metric]"),
        frameMetrics.map(({ id, heading }) => [id, heading]),
      );
      this.addListeners();
      this.view = vosboard.view(element, (query) => this.draw(query));
    }

    addListeners() {
      const addListener = (selector, type, listener) =>
        this.findElement(selector)?.addEventListener(type, listener);
      addListener("[name=metric]", "change", ({ target }) =>
        go({ metric: target.value }, { push: true }),
      );
      addListener(".overlays", "change", ({ target }) =>
        go({ overlay: target.value }, { push: true }),
      );
      addListener("[name=frame]", "input", ({ target }) => this.goToFrame(target.valueAsNumber));
      addListener(".previous", "click", () => this.stepBy(-1));
      addListener(".next", "click", () => this.stepBy(1));
      addListener(".play", "click", () => this.setPlaying(!this.playbackTimer));
      addEventListener("popstate", () => this.setPlaying(false));
      addEventListener("pagehide", () => this.setPlaying(false));
      addEventListener("keydown", (event) => {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
        const targetHandlesArrows = event.target.closest(
          "input:not([type=checkbox]), select, .scroller",
        );
        if (!step || targetHandlesArrows || event.altKey || event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        this.stepBy(step);
      });
    }

    goToFrame(frameIndex, otherChanges = {}, options = {}) {
      this.setPlaying(false);
      const frame = this.viewerState.frames[frameIndex];
      if (frame !== undefined) go({ frame, ...otherChanges }, options);
    }

    stepBy(step) {
      this.goToFrame((this.viewerState.frameIndex ?? 0) + step);
    }

    setPlaying(shouldPlay) {
      clearInterval(this.playbackTimer);
      const advanceFrame = () => {
        const { frames, frameIndex, isWaiting } = this.viewerState;
        if (!isWaiting && frameIndex !== null)
          go({ frame: frames[(frameIndex + 1) % frames.length] });
      };
      this.playbackTimer = shouldPlay && setInterval(advanceFrame, FRAME_INTERVAL_MILLISECONDS);
      this.findElement(".play")?.replaceChildren(shouldPlay ? "Pause" : "Play");
    }

    draw(query) {
      const { board, previews, colours: colors } = this;
      const sequence = this.fixedSequence ?? this.videoList.applyQuery(query);
      const methods = this.picker.applyQuery(query);
      const viewerState = (this.viewerState = vosboard.resolveViewerState(query, {
        board,
        sequence,
        methods,
        previews,
        colors,
      }));

      const layoutKey = JSON.stringify([
        sequence.index,
        viewerState.tracks.map(({ method, curves, preview }) => [
          method.id,
          !curves,
          !preview.value,
        ]),
        [viewerState.metric.id, viewerState.selectedObject?.key, !viewerState.video],
      ]);
      const hasLayoutChanged = layoutKey !== this.layoutKey;
      if (hasLayoutChanged) this.rebuildLayout(viewerState);
      this.layoutKey = layoutKey;
      this.panelDialog.applyQuery(query, viewerState.videoFile ? this.panels : []);
      this.updateControls(viewerState);
      this.showFailure(previews.failure);

      // While the next frame loads, keep the previous frame, with its name and scores, for up to
      // LOADING_DELAY_MILLISECONDS.
      clearTimeout(this.loadingTimer);
      this.waitingSince = viewerState.isWaiting ? (this.waitingSince ?? performance.now()) : null;
      const remainingDelay = this.waitingSince + LOADING_DELAY_MILLISECONDS - performance.now();
      if (hasLayoutChanged || !viewerState.isWaiting || remainingDelay <= 0)
        this.showFrame(viewerState);
      else this.loadingTimer = setTimeout(() => this.showFrame(viewerState), remainingDelay);
    }

    /** Creates the elements that don't depend on the frame. */
    rebuildLayout(viewerState) {
      const { video, videoFile, tracks, objects, selectedObject } = viewerState;
      const focusedDataset = document.activeElement.dataset;
      const previousPanels = this.panels;
      const getPanel = (method) =>
        previousPanels.find((panel) => panel.method === method) ??
        new vosboard.Panel(
          method,
          method && this.picker.createSwatch(method),
          !!videoFile,
          this.actions,
        );
      this.panels = [...(videoFile ? [null] : []), ...tracks.map(({ method }) => method)].map(
        getPanel,
      );
      for (const panel of this.panels) panel.paintKey = null;
      if (
        this.panels.length !== previousPanels.length ||
        this.panels.some((panel, index) => panel !== previousPanels[index])
      )
        this.findElement(".panels").replaceChildren(...this.panels.map(({ element }) => element));
      if (video !== this.overlay?.video)
        this.overlay = video && new vosboard.Overlay(video, this.colours);

      const createChip = (object) =>
        vosboard.createObjectButton(
          object,
          object === selectedObject,
          { style: `--colour:${object.color}`, title: object.description || null },
          object.label,
        );
      const allObjectsAttributes = {
        type: "button",
        "data-object": "",
        "aria-pressed": String(!selectedObject),
      };
      const chips = this.findElement(".object-chips");
      chips.hidden = objects.length < 2;
      chips.replaceChildren(
        createHtml(
          "button",
          {
            ...allObjectsAttributes,
            onclick: () => selectedObject && go({ object: null }, { push: true }),
          },
          "All objects",
        ),
        ...objects.map(createChip),
      );
      this.element.classList.toggle("one-object", objects.length < 2);
      this.timeline.show(viewerState);
      this.restoreFocus(focusedDataset);
    }

    // Replacing the focused button would otherwise reset keyboard focus to the top of the page.
    restoreFocus({ object, worst }) {
      if (document.activeElement !== document.body || (object ?? worst) === undefined) return;
      const isSame = ({ dataset }) => dataset.object === object && dataset.worst === worst;
      [...this.element.querySelectorAll("button")].find(isSame)?.focus({ preventScroll: true });
    }

    updateControls({ metric, overlay, tracks }) {
      this.findElement("[name=metric]").value = metric.id;
      for (const radio of this.element.querySelectorAll("[name=overlay]"))
        radio.checked = radio.value === overlay;
      this.element.dataset.overlay = overlay;
      const linkParameters = {
        methods: tracks.map(({ method }) => method.id).join(),
        metric: metric.id,
      };
      if (overlay !== "errors") linkParameters.overlay = overlay;
      if (this.videoList) this.videoList.updateLinks(linkParameters);
      else
        for (const stepLink of document.querySelectorAll(".steps a"))
          stepLink.search = vosboard.buildUrl("", linkParameters);
    }

    showFailure(error) {
      const container = this.findElement(".file-failure");
      if (!error) container.replaceChildren();
      else if (!container.firstChild)
        container.append(vosboard.createFailureAlert(error, this.actions.retry));
    }

    showFrame(viewerState) {
      const { frames, frameIndex, skipped } = viewerState;
      const slider = this.findElement("[name=frame]");
      slider.max = Math.max(frames.length - 1, 0);
      slider.value = frameIndex ?? 0;
      slider.setAttribute("aria-valuetext", frames[frameIndex] ?? "");
      this.findElement(".frame-name").textContent =
        frameIndex === null ? "" : `Frame ${frames[frameIndex]}`;
      this.findElement(".frame-remark").hidden = !skipped[frameIndex];
      this.findElement(".previous").ariaDisabled = !frameIndex;
      this.findElement(".next").ariaDisabled =
        frameIndex === null || frameIndex === frames.length - 1;
      for (const panel of this.panels) panel.show(viewerState, this.overlay);
      this.timeline.setCursor(frameIndex);
    }
  }

  vosboard.components.sequence = (element) =>
    vosboard.view(element, async () => {
      const board = await vosboard.loadBoard();
      return () => new Viewer(element, board);
    });
}
