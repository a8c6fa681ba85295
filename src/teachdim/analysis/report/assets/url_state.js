// The state of the view, kept in the URL's fragment so that a reload, Back and a shared link restore it.

/** Browsers limit the rate of history.replaceState. */
const URL_WRITE_INTERVAL_MS = 150;

class UrlState {
  #views = [];
  #timer = null;
  #isDirty = false;
  #section = null;

  /** A view has `getState()`, which returns an object of strings, and `restoreState(parameters)`. */
  attachViews(views) {
    this.#views = views;
    this.#restoreViews();
    addEventListener("popstate", () => this.#restoreViews());
    for (const link of document.querySelectorAll('a[href^="#"]')) {
      link.addEventListener("click", (event) => {
        event.preventDefault();
        this.#writeFragment("replaceState");
        this.#section = link.hash.slice(1);
        this.#writeFragment("pushState");
        const section = getElement(this.#section);
        section.tabIndex = -1;
        section.focus({ preventScroll: true });
        section.scrollIntoView({ block: section.matches("li") ? "nearest" : "start" });
      });
    }
    if (performance.getEntriesByType("navigation")[0]?.type === "navigate")
      getElement(this.#section)?.scrollIntoView();
  }

  saveState() {
    if (!this.#views.length) return;
    this.#isDirty = this.#timer !== null;
    if (this.#isDirty) return;
    this.#writeFragment("replaceState");
    this.#timer = setTimeout(() => {
      this.#timer = null;
      if (this.#isDirty) this.saveState();
    }, URL_WRITE_INTERVAL_MS);
  }

  #writeFragment(method) {
    const state = Object.assign({ section: this.#section }, ...this.#views.map((view) => view.getState()));
    const fragment = new URLSearchParams(Object.entries(state).filter(([, value]) => value));
    history[method](null, "", `${location.href.split("#")[0]}#${fragment}`);
  }

  #restoreViews() {
    const parameters = new URLSearchParams(location.hash.slice(1));
    const views = this.#views;
    this.#views = []; // a partly restored state must not be saved
    this.#section = parameters.get("section");
    for (const view of views) view.restoreState(parameters);
    this.#views = views;
  }
}

const urlState = new UrlState();
