// The only module that writes the page's URL. A control never updates the DOM directly: it calls
// vosboard.go, which updates the URL, and each view then renders from the URL. A link, a reload and
// Back therefore all restore the displayed state.
{
  const { createHtml } = vosboard;
  const views = [];
  let searchParams = new URLSearchParams(location.search);

  const serializeQuery = (values) => new URLSearchParams(values).toString().replaceAll("%2C", ",");
  const isNullish = (value) => value === null || value === undefined;

  // Browsers allow about 100 history updates in 10 s, which video playback would exceed.
  let [recentSaveCount, saveTimer] = [0, null];
  const saveUrl = () => {
    clearTimeout(saveTimer);
    saveTimer = null;
    const search = serializeQuery(searchParams);
    history.replaceState(null, "", location.pathname + (search && `?${search}`) + location.hash);
    recentSaveCount++;
    setTimeout(() => recentSaveCount--, 10_000);
  };
  const updateQuery = (changes) => {
    const previousSearch = serializeQuery(searchParams);
    for (const [key, value] of Object.entries(changes)) {
      if (isNullish(value)) searchParams.delete(key);
      else searchParams.set(key, value);
    }
    if (serializeQuery(searchParams) === previousSearch) return;
    if (recentSaveCount < 50) saveUrl();
    else saveTimer ??= setTimeout(saveUrl, 250);
  };

  const getNoticeContainer = () => document.querySelector(".link-notices");
  /** Shows `message` at the top of the page, until the next navigation. */
  vosboard.showNotice = (message) =>
    getNoticeContainer().append(createHtml("p", { class: "notice" }, message));
  const reportUnknownValue = (noun, value) =>
    vosboard.showNotice(`The link asks for the ${noun} “${value}”, which this page doesn't have.`);

  /** Reads the URL query for one render of a view, and records the keys that it depends on. */
  class QueryReader {
    valuesRead = new Map();

    /** The raw value of `key`, or null. */
    get(key) {
      this.valuesRead.set(key, searchParams.get(key));
      return searchParams.get(key);
    }

    /** Writes the view's computed defaults to the URL, without rendering the view again. */
    update(changes) {
      updateQuery(changes);
      Object.keys(changes).forEach((key) => this.get(key));
    }

    /**
     * The value of `key` if `allowed` accepts it, or else `fallback`. `allowed` is a list of
     * strings, or a function that parses a string and returns undefined if it is invalid.
     */
    getChoice(key, allowed, fallback = null, noun = key) {
      const requestedValue = this.get(key);
      if (requestedValue === null) return fallback;
      const match = Array.isArray(allowed)
        ? allowed.find((value) => value === requestedValue)
        : allowed(requestedValue);
      if (!isNullish(match)) return match;
      reportUnknownValue(noun, requestedValue);
      this.update({ [key]: null });
      return fallback;
    }

    /** The comma-separated ids under `key` that are in `allowed`, or else `fallback`. */
    getChoices(key, allowed, fallback = [], noun = key.replace(/s$/, "")) {
      // Ids contain no spaces, so a space is a "+" that was not percent-encoded.
      const requestedIds = this.get(key)?.replaceAll(" ", "+").split(",").filter(Boolean);
      if (!requestedIds) return fallback;
      const validIds = requestedIds.filter((id) => allowed.includes(id));
      if (validIds.length === requestedIds.length) return validIds;
      requestedIds
        .filter((id) => !validIds.includes(id))
        .forEach((id) => reportUnknownValue(noun, id));
      this.update({ [key]: validIds.length ? validIds : null });
      return validIds.length ? validIds : fallback;
    }

    get isOutdated() {
      return [...this.valuesRead].some(([key, value]) => searchParams.get(key) !== value);
    }
  }

  /** An alert for a failed load, with buttons to retry and to reload the page. */
  vosboard.createFailureAlert = (error, retry) =>
    createHtml(
      "div",
      { class: "failure", role: "alert" },
      createHtml("p", {}, createHtml("b", {}, error.message), " ", error.advice),
      createHtml("button", { type: "button", class: "button small", onclick: retry }, "Try again"),
      createHtml(
        "button",
        { type: "button", class: "button small", onclick: () => location.reload() },
        "Reload the page",
      ),
    );

  class View {
    constructor(element, prepare) {
      Object.assign(this, { element, prepare });
    }

    async draw() {
      const query = (this.query = new QueryReader());
      const isLatest = () => query === this.query;
      try {
        let paint = this.prepare(query);
        if (paint instanceof Promise) {
          this.element.setAttribute("aria-busy", "true");
          paint = await paint;
        }
        if (!isLatest()) return;
        this.setError(null);
        paint?.();
      } catch (error) {
        if (isLatest()) this.setError(error);
        if (!(error instanceof vosboard.LoadError)) throw error;
      }
    }

    setError(error) {
      this.element.removeAttribute("aria-busy");
      this.element.classList.toggle("failed-to-load", !!error);
      this.failureAlert?.remove();
      this.failureAlert = error && vosboard.createFailureAlert(error, () => this.draw());
      if (!error) return;
      const results = this.element.querySelector(".results");
      if (results) results.before(this.failureAlert);
      else this.element.append(this.failureAlert);
    }
  }

  /**
   * Synchronizes `element` with the URL. `prepare(query)` runs now, and again whenever a key that
   * it read changes. If it is async, it returns a paint function, and only the latest one runs. If
   * a load fails, an alert replaces the element's `.results`.
   */
  vosboard.view = (element, prepare) => {
    const view = new View(element, prepare);
    views.push(view);
    view.draw();
    return view;
  };

  /**
   * Applies `changes` to the URL query, where null removes a key, and resolves once the views have
   * rendered. With `push`, it adds a history entry; otherwise it replaces the current one.
   */
  vosboard.go = (changes, { push = false } = {}) => {
    getNoticeContainer().replaceChildren();
    if (push) {
      if (saveTimer) saveUrl();
      history.pushState(null, "");
    }
    updateQuery(changes);
    const staleViews = views.filter((view) => view.query.isOutdated || view.failureAlert);
    return Promise.all(staleViews.map((view) => view.draw()));
  };

  /** The URL of `page` with the query `parameters`. Null and undefined values are omitted. */
  vosboard.buildUrl = (page, parameters) => {
    const search = serializeQuery(
      Object.entries(parameters).filter(([, value]) => !isNullish(value)),
    );
    return page + (search && `?${search}`);
  };

  const handleNavigation = () => {
    clearTimeout(saveTimer);
    saveTimer = null;
    searchParams = new URLSearchParams(location.search);
    getNoticeContainer().replaceChildren();
    for (const view of views) if (view.query.isOutdated) view.draw();
  };
  addEventListener("popstate", handleNavigation);
  addEventListener("pageshow", ({ persisted }) => persisted && handleNavigation());
  // Flush a throttled URL update before a link navigates away.
  addEventListener("click", () => saveTimer && saveUrl(), true);
  addEventListener("beforeunload", () => void (saveTimer && saveUrl()));
}
