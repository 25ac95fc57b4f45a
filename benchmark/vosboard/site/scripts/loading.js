// Lazily loads data files. They are scripts, because file:// pages cannot use fetch(). A file's
// name includes a digest of its content, so a page never gets the data of another build.
{
  const promiseByPath = new Map();

  vosboard.LoadError = class extends Error {
    advice = "The site may have been rebuilt since you opened this page, or you may be offline.";

    constructor(path) {
      super("Some of this page's data couldn't be loaded.");
      this.path = path;
    }
  };

  vosboard.receive = (content) => {
    document.currentScript.content = content;
  };

  const loadElement = (tag, path, getContent) =>
    new Promise((resolve, reject) => {
      // A host may respond with a fallback page, which loads but sets no content.
      const handleEvent = ({ type }) => {
        const content = type === "load" ? getContent(element) : undefined;
        element.remove();
        if (content === undefined) reject(new vosboard.LoadError(path));
        else resolve(content);
      };
      const element = vosboard.createHtml(tag, { onload: handleEvent, onerror: handleEvent });
      element.src = vosboard.resolveUrl(path);
      if (tag === "script") document.head.append(element);
    });

  /** Loads the data file at `path`, relative to the site's root. Failures are not cached. */
  vosboard.loadData = (path, unpack = (content) => content) => {
    if (!promiseByPath.has(path)) {
      const promise = loadElement("script", path, (script) => script.content).then(unpack);
      promise.catch(() => promiseByPath.delete(path));
      promiseByPath.set(path, promise);
    }
    return promiseByPath.get(path);
  };

  vosboard.loadImage = (path) => loadElement("img", path, (image) => image);

  vosboard.decodeBase64 = (base64) => Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));

  /** Decodes `base64`, and decompresses the resulting zlib stream. */
  vosboard.inflate = async (base64) => {
    const stream = new Blob([vosboard.decodeBase64(base64)]).stream();
    const inflated = new Response(stream.pipeThrough(new DecompressionStream("deflate")));
    return new Uint8Array(await inflated.arrayBuffer());
  };
}
