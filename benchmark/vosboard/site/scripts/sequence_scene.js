// Derives the viewer's state from the URL query and the files loaded so far. Defaults for missing
// parameters are written back to the URL, so that a reload restores the same state.
{
  const OVERLAYS = ["errors", "objects", "none"];

  /** The index of the worst of `values`, or -1. */
  vosboard.findWorstIndex = (values, { better }) =>
    vosboard.findMaxIndex(Array.from(values, (value) => -vosboard.toSortKey(value, better)));

  // Prefer the preview's curves to the board's: they are computed from the displayed masks.
  const createTrack = (method, { index: sequenceIndex, previews: links }, previews) => {
    const directory = links?.methods.find(([id]) => id === method.id)?.[1];
    const [preview, boardCurves] = [
      directory ? previews.requestMethod(directory) : {},
      previews.requestCurves(method, sequenceIndex),
    ];
    const curves = preview.value?.curves ?? boardCurves.value;
    const pending = !curves && !!(preview.pending || boardCurves.pending);
    return {
      method,
      directory,
      preview,
      curves,
      pending,
      error: !curves && (preview.error ?? boardCurves.error),
    };
  };

  // The scored objects, and those only in the truth. An id has the same color in every group.
  const createObjects = (video, scoredObjects, colors) => {
    const descriptionById = new Map(video?.objects.map(({ id, description }) => [id, description]));
    const ids = [...new Set([...descriptionById.keys(), ...scoredObjects.map(({ id }) => id)])];
    return ids.flatMap((id, index) => {
      const groups = [
        ...new Set(scoredObjects.filter((object) => object.id === id).map(({ group }) => group)),
      ];
      return (groups.length ? groups : [""]).map((group) => ({
        id,
        index,
        group,
        key: vosboard.getObjectKey(id, group),
        label: groups.length > 1 ? `${id} · ${group}` : String(id),
        name: `Object ${id}${group && ` (${group})`}`,
        description: descriptionById.get(id) ?? "",
        color: colors.objects[index % colors.objects.length],
      }));
    });
  };

  // The URL may name any metric. One without frame scores falls back to its `byFrame` metric.
  const resolveMetric = (query, board) => {
    const getFrameMetric = (id) => board.getMetric(board.getMetric(id)?.byFrame);
    const defaultMetric =
      getFrameMetric(board.rankBy) ?? board.metrics.find(({ id, byFrame }) => id === byFrame);
    return query.getChoice("metric", getFrameMetric, defaultMetric);
  };

  // A frame is matched by its name, or else by its number.
  const createFrameFinder = (frames) => (text) => {
    const matchesNumber = (name) =>
      /^\d+$/.test(text) && Number(name.match(/\d+$/)?.[0]) === Number(text);
    return [frames.indexOf(text), frames.findIndex(matchesNumber)].find((index) => index >= 0);
  };

  vosboard.resolveViewerState = (query, { board, sequence, methods, previews, colors }) => {
    const videoFile = sequence.previews ? previews.requestVideo(sequence.previews.video) : null;
    const video = videoFile?.value;
    const tracks = methods.map((method) => createTrack(method, sequence, previews));
    const scoredObjects = tracks.flatMap(({ curves }) => curves?.objects ?? []);
    const frames = video?.frames ?? vosboard.collectFrames(scoredObjects);
    const objects = createObjects(video, scoredObjects, colors);
    const metric = resolveMetric(query, board);

    // Report `frame` or `object` as unknown only after every file that could define it has loaded.
    const isFullyLoaded =
      !videoFile?.pending &&
      !videoFile?.error &&
      scoredObjects.length &&
      tracks.every((track) => !track.pending);
    const readParameter = (key, parse, shouldValidate) =>
      shouldValidate ? query.getChoice(key, parse) : (parse(query.get(key) ?? "") ?? null);
    const findObject = (text) =>
      objects.find(({ key }) => key === text) ?? objects.find(({ id }) => String(id) === text);
    const selectedObject = readParameter("object", findObject, isFullyLoaded);
    for (const track of tracks) {
      const trackObjects = track.curves?.objects ?? [];
      track.objects = selectedObject
        ? trackObjects.filter(({ key }) => key === selectedObject.key)
        : trackObjects;
      track.values = vosboard.computeMeanCurve(track.objects, metric.id, frames);
      track.total = (selectedObject ? track.objects[0] : track.curves)?.getTotal(metric.id);
      track.scoredFrames = new Set(track.objects.flatMap((object) => object.frames));
      track.worstIndex = vosboard.findWorstIndex(track.values, metric);
    }

    let frameIndex = readParameter("frame", createFrameFinder(frames), video || isFullyLoaded);
    // The first frame is often the prompt, so default to the first method's worst frame.
    const canSelectDefault = frames.length && !videoFile?.pending && !tracks[0]?.pending;
    if (query.get("frame") === null && canSelectDefault)
      frameIndex = Math.max(tracks[0]?.worstIndex ?? 0, 0);
    query.update({
      methods: methods.map(({ id }) => id),
      metric: metric.id,
      ...(frameIndex !== null && { frame: frames[frameIndex] }),
    });

    const loadedTracks = tracks.filter(({ curves }) => curves);
    const isSkipped = (name) =>
      !!loadedTracks.length && !loadedTracks.some((track) => track.scoredFrames.has(name));
    const viewerState = {
      sequence,
      videoFile,
      video,
      tracks,
      frames,
      objects,
      selectedObject,
      metric,
      frameIndex,
    };
    viewerState.skipped = frames.map(isSkipped);
    viewerState.overlay = query.getChoice("overlay", OVERLAYS, OVERLAYS[0]);
    if (video && frameIndex !== null) {
      viewerState.image = previews.requestImage(video, frameIndex);
      viewerState.truth = previews.requestMasks(video, video.directory, frameIndex);
      for (const track of tracks)
        track.masks =
          track.preview.value && previews.requestMasks(video, track.directory, frameIndex);
    }
    const frameFiles = [viewerState.image, viewerState.truth, ...tracks.map(({ masks }) => masks)];
    viewerState.isWaiting = frameFiles.some((file) => file?.pending);
    return viewerState;
  };
}
