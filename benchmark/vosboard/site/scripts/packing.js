// Decodes what viewer/encoding.py encodes.

vosboard.unpackJson = async (packed) =>
  JSON.parse(new TextDecoder().decode(await vosboard.inflate(packed)));

vosboard.unpackIntegers = async (packed) => {
  const planes = await vosboard.inflate(packed);
  const count = planes.length / 4;
  const integers = new Int32Array(count);
  for (let index = 0, runningSum = 0; index < count; index++) {
    const zigzagDelta =
      planes[index] |
      (planes[count + index] << 8) |
      (planes[2 * count + index] << 16) |
      (planes[3 * count + index] << 24);
    integers[index] = runningSum = (runningSum + ((zigzagDelta >>> 1) ^ -(zigzagDelta & 1))) | 0;
  }
  return integers;
};
