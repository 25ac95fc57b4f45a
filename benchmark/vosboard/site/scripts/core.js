// Shared helpers. All scripts are concatenated into one classic script, because ES modules don't
// load from file://. An element with data-component="name" is passed to vosboard.components.name.
"use strict";

const vosboard = { components: {} };

document.documentElement.classList.add("js");
document.addEventListener("DOMContentLoaded", () => {
  // Controls are restored from the URL. The browser's form restoration would conflict with that.
  for (const control of document.querySelectorAll("input, select")) control.autocomplete = "off";
  for (const element of document.querySelectorAll("[data-component]")) {
    vosboard.components[element.dataset.component](element);
  }
});

{
  // Children are nodes or plain text, never markup, so submitted names cannot inject HTML.
  const populateElement = (element, attributes, children) => {
    for (const [name, value] of Object.entries(attributes)) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (value !== false && value != null)
        element.setAttribute(name, value === true ? "" : value);
    }
    if (element.matches("input, select")) element.autocomplete = "off";
    element.append(...children.flat().filter((child) => child !== false && child != null));
    return element;
  };
  vosboard.createHtml = (tag, attributes = {}, ...children) =>
    populateElement(document.createElement(tag), attributes, children);
  vosboard.createSvg = (tag, attributes = {}, ...children) =>
    populateElement(
      document.createElementNS("http://www.w3.org/2000/svg", tag),
      attributes,
      children,
    );
}

/** Returns the URL of `path`, which is relative to the site's root. */
vosboard.resolveUrl = (path) => document.documentElement.dataset.root + path;

/** Fills `select` with [value, label] `options`, and selects `requestedValue` or `fallback`. */
vosboard.fillSelect = (select, options, requestedValue, fallback = options[0]?.[0]) => {
  select.replaceChildren(
    ...options.map(([value, label]) => vosboard.createHtml("option", { value }, label)),
  );
  select.value = options.some(([value]) => value === requestedValue) ? requestedValue : fallback;
};
