// The list of videos beside the viewer of `vosboard view`, whose single page shows any video.

vosboard.VideoList = class {
  constructor({ sequences }) {
    this.sequences = sequences.map((sequence, index) => ({ ...sequence, index }));
    this.list = document.querySelector(".video-list");
    this.links = [...this.list.querySelectorAll("a")];
    this.stepLinks = [...document.querySelectorAll(".steps a")];
    for (const link of [...this.links, ...this.stepLinks]) {
      link.addEventListener("click", (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        vosboard.go({ video: link.dataset.video, frame: null, object: null }, { push: true });
        const heading = document.querySelector("h1");
        if (heading.getBoundingClientRect().top < 0) heading.scrollIntoView();
      });
    }
  }

  /** Returns the video in `query`, or else the first, which is the worst. Call it in a view. */
  applyQuery(query) {
    const findSequence = (text) => this.sequences.find(({ name }) => name === text);
    const sequence = query.getChoice("video", findSequence, this.sequences[0]);
    query.update({ video: sequence.name });
    if (sequence !== this.current) this.markCurrent((this.current = sequence));
    return sequence;
  }

  markCurrent({ name, index }) {
    document.querySelector("h1").textContent = name;
    document.title = `${name} · vosboard`;
    this.links.forEach(
      (link, linkIndex) => (link.ariaCurrent = linkIndex === index ? "true" : null),
    );
    const [{ list }, link] = [this, this.links[index]];
    const top = Math.min(list.scrollTop, link.offsetTop);
    list.scrollTop = Math.max(top, link.offsetTop + link.offsetHeight - list.clientHeight);
    this.stepLinks.forEach((stepLink, linkIndex) => {
      const neighbor = this.sequences[index + (linkIndex ? 1 : -1)];
      stepLink.hidden = !neighbor;
      stepLink.dataset.video = neighbor?.name ?? name;
    });
    this.serializedParameters = null;
  }

  /** Adds `parameters` to each link's URL, so that a video opened in a new tab keeps them. */
  updateLinks(parameters) {
    if (this.serializedParameters === JSON.stringify(parameters)) return;
    this.serializedParameters = JSON.stringify(parameters);
    for (const link of [...this.links, ...this.stepLinks])
      link.href = vosboard.buildUrl("", { video: link.dataset.video, ...parameters });
  }
};
