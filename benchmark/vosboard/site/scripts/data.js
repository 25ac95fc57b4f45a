// Lazily loads the board's data files, which site/data_files.py writes.
{
  const ARRAY_TYPES = { float64: Float64Array, float32: Float32Array, uint32: Uint32Array };

  // The data is stored as byte planes: every number's first byte, then every second byte, etc.
  const decodeArray = async ([type, packed]) => {
    const planes = await vosboard.inflate(packed);
    const itemSize = ARRAY_TYPES[type].BYTES_PER_ELEMENT;
    const itemCount = planes.length / itemSize;
    const bytes = planes.map(
      (_, byteIndex) =>
        planes[(byteIndex % itemSize) * itemCount + Math.floor(byteIndex / itemSize)],
    );
    return new ARRAY_TYPES[type](bytes.buffer);
  };

  vosboard.loadBoard = () =>
    vosboard.loadData(document.body.dataset.board, (board) => {
      board.methods.forEach((method, index) => (method.index = index));
      board.getMetric = (id) => board.metrics.find((metric) => metric.id === id);
      board.sequenceOptions = board.sequences.map(({ name }) => [name, name]);
      return board;
    });

  /** One metric's scores by method and sequence, and its statistics for each pair of methods. */
  vosboard.loadMetric = (board, metric) =>
    vosboard.loadData(metric.file, async (content) => {
      const values = await decodeArray(content.values);
      const pairs = await Promise.all(
        Object.entries(content.pairs).map(async ([key, packed]) => [
          key,
          await decodeArray(packed),
        ]),
      );
      const getCellIndex = (method, sequenceIndex) =>
        method.index * board.sequences.length + sequenceIndex;
      return {
        /** Each group's name, and its scores by method index. */
        groups: content.groups,
        getValue: (method, sequenceIndex) => values[getCellIndex(method, sequenceIndex)],
        getColorBin: (method, sequenceIndex) => content.shades[getCellIndex(method, sequenceIndex)],
        /** Requires `firstIndex` < `secondIndex`: only the upper triangle is stored. */
        getPairStatistics({ index: firstIndex }, { index: secondIndex }) {
          const pairIndex =
            firstIndex * board.methods.length -
            (firstIndex * (firstIndex + 1)) / 2 +
            secondIndex -
            firstIndex -
            1;
          return Object.fromEntries(pairs.map(([key, array]) => [key, array[pairIndex]]));
        },
      };
    });
}
