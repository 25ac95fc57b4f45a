// Decodes the frame scores, by method and object, that viewer/encoding.py encodes.
{
  const decodeValues = async ({ codes, scale, shift, undefined: undefinedCode }) => {
    const integers = await vosboard.unpackIntegers(codes);
    const values = scale
      ? Float64Array.from(integers, (code) => code / scale)
      : new Float32Array(integers.map((code) => code << shift).buffer);
    return values.map((value, index) => (integers[index] === undefinedCode ? NaN : value));
  };

  /** Within a sequence, an object is identified by its id and its group. */
  vosboard.getObjectKey = (id, group) => (group ? `${group}/${id}` : String(id));

  /**
   * Returns one method's sequences, each with its `objects`. Both have `getTotal(metricId)`, their
   * score on the whole video. An object has `getCurve(metricId)`, with a value for each of its
   * `frames`.
   */
  vosboard.unpackCurves = async ({ index: packedIndex, metrics }) => {
    const { frameLists, sequences } = await vosboard.unpackJson(packedIndex);
    const blocks = new Map();
    for (const [id, { frames, totals }] of Object.entries(metrics))
      blocks.set(id, { frames: await decodeValues(frames), totals: await decodeValues(totals) });
    const createTotalGetter = (index) => (metricId) => blocks.get(metricId)?.totals[index];
    let [frameOffset, totalOffset] = [0, sequences.length];
    const createObject = ([id, group, frameListIndex]) => {
      const frames = frameLists[frameListIndex];
      const [start, end] = [frameOffset, (frameOffset += frames.length)];
      const getCurve = (metricId) => blocks.get(metricId)?.frames.subarray(start, end) ?? [];
      const key = vosboard.getObjectKey(id, group);
      return { key, id, group, frames, getCurve, getTotal: createTotalGetter(totalOffset++) };
    };
    return sequences.map((objects, index) => ({
      objects: objects.map(createObject),
      getTotal: createTotalGetter(index),
    }));
  };

  /** A method's curves on the sequence at `sequenceIndex`, or null if it has no frame scores. */
  vosboard.loadSequenceCurves = async ({ framesFile }, sequenceIndex) =>
    framesFile ? (await vosboard.loadData(framesFile, vosboard.unpackCurves))[sequenceIndex] : null;

  /** The names of the frames on which any of `objects` is scored, in temporal order. */
  vosboard.collectFrames = (objects) => {
    const frameLists = [...new Set(objects.map(({ frames }) => frames))];
    frameLists.sort((a, b) => b.length - a.length);
    const frames = [...new Set(frameLists.flat())];
    return frames.length > (frameLists[0]?.length ?? 0)
      ? frames.sort(vosboard.compareText)
      : frames;
  };

  /** The mean over `objects` on each of `frames`, or NaN where no object has a score. */
  vosboard.computeMeanCurve = (objects, metricId, frames) => {
    const indexByFrame = new Map(frames.map((name, index) => [name, index]));
    const [sums, counts] = [new Float64Array(frames.length), new Uint32Array(frames.length)];
    for (const object of objects) {
      object.getCurve(metricId).forEach((value, index) => {
        if (!vosboard.isDefined(value)) return;
        sums[indexByFrame.get(object.frames[index])] += value;
        counts[indexByFrame.get(object.frames[index])]++;
      });
    }
    return sums.map((sum, index) => sum / counts[index]);
  };

  /** The curves of `methods` on one sequence, over the union of their scored frames. */
  vosboard.loadCurves = async (methods, sequenceIndex) => {
    const promises = methods.map((method) => vosboard.loadSequenceCurves(method, sequenceIndex));
    const objects = (await Promise.all(promises)).map((sequence) => sequence?.objects ?? []);
    const frames = vosboard.collectFrames(objects.flat());
    const getCurve = (method, metricId) =>
      vosboard.computeMeanCurve(objects[methods.indexOf(method)], metricId, frames);
    return { frames, getCurve };
  };
}
