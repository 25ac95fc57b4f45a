// Loads the files of viewer/previews.py. A request never blocks: it returns a state with `value`,
// `error` or `pending`. A slow or corrupt file therefore affects only the panel that needs it.
{
  const MAX_CACHED_IMAGES = 48;
  const PREFETCH_FRAME_COUNT = 4;
  const VOID = -1;

  // The local server reports a rendering error in `content.problem`.
  const withProblemCheck = (unpack) => (content) => {
    if (content.problem) throw Object.assign(new Error(content.problem), { isProblem: true });
    return unpack(content);
  };

  const unpackMethod = async ({ curves, differs }) => ({
    differs,
    curves: curves && (await vosboard.unpackCurves(curves))[0],
  });

  // Returns each frame's masks by object index. A mask's runs are three views of one array.
  const unpackMasks = async ({ frames, runs }) => {
    const integers = await vosboard.unpackIntegers(runs);
    let end = 0;
    const createMask = ([objectIndex, runCount]) => {
      const start = end;
      end += runCount;
      const [rows, starts, stops] = [0, 1, 2].map((fieldIndex) =>
        integers.subarray((fieldIndex * integers.length) / 3).subarray(start, end),
      );
      return [objectIndex, { rows, starts, stops }];
    };
    return frames.map((masks) => new Map(masks.map(createMask)));
  };

  vosboard.Previews = class {
    files = new Map();
    images = new Map();

    constructor(onSettled) {
      this.onSettled = onSettled;
    }

    request(key, load, cache = this.files) {
      const file = cache.get(key) ?? { pending: true };
      if (!cache.delete(key)) {
        const handleOutcome = (outcome) => {
          Object.assign(file, outcome, { pending: false });
          this.onSettled();
        };
        load().then(
          (value) => handleOutcome({ value }),
          (error) => handleOutcome({ error }),
        );
      }
      cache.set(key, file); // A Map keeps insertion order: least recently used first.
      return file;
    }

    requestScript(path, unpack) {
      return this.request(path, () => vosboard.loadData(path, withProblemCheck(unpack)));
    }

    /** The first `LoadError`, if any. The file may no longer exist if the site was rebuilt. */
    get failure() {
      const files = [...this.files.values(), ...this.images.values()];
      return files.find(({ error }) => error instanceof vosboard.LoadError)?.error;
    }

    clearFailures() {
      for (const cache of [this.files, this.images])
        for (const [key, { error }] of cache) if (error) cache.delete(key);
    }

    requestVideo(directory) {
      return this.requestScript(`${directory}/video.js`, (video) => ({ ...video, directory }));
    }

    requestMethod(directory) {
      return this.requestScript(`${directory}/method.js`, unpackMethod);
    }

    /** A method's curves from the board's data file, which exists even without masks. */
    requestCurves(method, sequenceIndex) {
      return this.request(`${sequenceIndex} ${method.id}`, () =>
        vosboard.loadSequenceCurves(method, sequenceIndex),
      );
    }

    requestImage(video, frameIndex) {
      if (!video.hasPictures) return {};
      const [file] = this.requestWithPrefetch(video, frameIndex, (index) => {
        const path = `${video.directory}/${index}.jpg`;
        return this.request(path, () => vosboard.loadImage(path), this.images);
      });
      for (const key of [...this.images.keys()].slice(0, -MAX_CACHED_IMAGES))
        this.images.delete(key);
      return file;
    }

    /** The masks of one frame: `objects` by object index, and `void`. */
    requestMasks(video, directory, frameIndex) {
      const [file] = this.requestWithPrefetch(video, frameIndex, (index) =>
        this.requestScript(
          `${directory}/masks-${Math.floor(index / video.framesPerFile)}.js`,
          unpackMasks,
        ),
      );
      if (!file.value) return file;
      const masks = file.value[frameIndex % video.framesPerFile];
      const objects = new Map([...masks].filter(([objectIndex]) => objectIndex !== VOID));
      return { value: { objects, void: masks.get(VOID) } };
    }

    requestWithPrefetch(video, frameIndex, requestFrame) {
      return Array.from({ length: PREFETCH_FRAME_COUNT }, (_, offset) =>
        requestFrame((frameIndex + offset) % video.frames.length),
      );
    }
  };
}
