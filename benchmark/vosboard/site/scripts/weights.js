// The sliders for CP's weights, and the switch between raw and normalized penalties.

vosboard.Weights = class {
  constructor(panel, onSwitch) {
    this.panel = panel;
    this.sliders = [...panel.querySelectorAll("[type=range]")];
    this.officialWeights = this.sliders.map((slider) => Number(slider.defaultValue));
    panel.addEventListener("input", ({ target }) =>
      target.type === "radio" ? onSwitch(target.value === "raw") : this.handleSliderInput(target),
    );
    panel.querySelector("button").addEventListener("click", () => {
      vosboard.go({ weights: null });
      this.sliders[0].focus();
    });
  }

  isCustom(values) {
    return values.some((value, index) => value !== this.officialWeights[index]);
  }

  handleSliderInput(slider) {
    const index = this.sliders.indexOf(slider);
    // A slider cannot represent 1/3, so a value that displays as the official weight snaps to it.
    const text = slider.valueAsNumber.toFixed(2);
    const weight =
      text === this.officialWeights[index].toFixed(2) ? this.officialWeights[index] : Number(text);
    const values = this.values.with(index, weight);
    vosboard.go({ weights: this.isCustom(values) ? values : null });
  }

  /** Sets the controls from `query`, and returns their state. Call it in a view. */
  applyQuery(query) {
    const { panel, sliders } = this;
    const parseWeights = (text) => {
      const values = text.split(",").map((field) => (field.trim() ? Number(field) : NaN));
      const areValid = values.every((value) => value >= 0 && value <= 1000);
      return areValid && values.length === sliders.length ? values : undefined;
    };
    const values = (this.values = query.getChoice("weights", parseWeights, this.officialWeights));
    const isRaw = query.getChoice("raw", ["0", "1"], "0", "setting for raw penalties") === "1";
    const isCustom = this.isCustom(values);
    sliders.forEach((slider, index) => {
      slider.max = Math.max(slider.max, values[index]);
      slider.value = values[index];
      slider.nextElementSibling.textContent = values[index].toFixed(2);
    });
    panel.querySelector(isRaw ? "[value=raw]" : "[value=normalised]").checked = true;
    panel.querySelector("button").disabled = panel.querySelector(".notice").hidden = !isCustom;
    const weights = Object.fromEntries(sliders.map(({ name }, index) => [name, values[index]]));
    return { weights, isCustom, isRaw };
  }
};
